// cjs-matsum: windows of A and B are loaded, summed and exchanged on a device, and striped across the servers.
#include <sys/wait.h>
#include <unistd.h>

#include <future>

#include "elements.hpp"
#include "options.hpp"
#include "report.hpp"
#include "summation.hpp"

namespace matsum {

#ifndef MATSUM_WITH_CUDA
std::unique_ptr<Device> open_gpu(const Plan&) { throw Failure("this program was built without nvcc"); }
#endif

namespace {

// This program is also built where there is no YAML library, so the cjs beside it reads the configuration.
std::vector<std::string> configured_servers() {
  std::string path(4096, '\0');
  path.resize(std::size_t(std::max<ssize_t>(readlink("/proc/self/exe", path.data(), path.size()), 0)));
  path = path.substr(0, path.rfind('/') + 1) + "cjs";
  if (access(path.c_str(), X_OK) != 0) return {};
  Pipe pipe;
  const pid_t process = spawn({path, "stripe", "servers"}, {stdin, pipe.writer.get(), pipe.writer.get()});
  pipe.writer.reset();
  std::vector<std::string> lines;
  while (const auto line = read_line(pipe.reader.get())) lines.push_back(*line);
  int status = 0;
  if (waitpid(process, &status, 0) == process && status == 0) return lines;
  if (lines.empty()) return {};
  throw Failure(begins(lines[0], "cjs: ") ? lines[0].substr(5) : lines[0]);
}

struct Operands {
  std::unique_ptr<Input> a;
  std::unique_ptr<Input> b;
  Array sum;
};

Operands open_operands(const Options& options) {
  if (const auto& array = options.generated) {
    return {generate(*array, 2 * options.seed), generate(*array, 2 * options.seed + 1), *array};
  }
  Operands operands{open_npy(options.files[0]), open_npy(options.files[1]), {}};
  const Array& a = operands.a->array;
  const Array& b = operands.b->array;
  if (a.shape != b.shape) {
    throw Failure("the shapes differ: " + options.files[0] + " is " + a.shape_text() + " and " + options.files[1] +
                  " is " + b.shape_text());
  }
  operands.sum = {a.shape, type_of_sum(a.type, b.type)};
  return operands;
}

Plan make_plan(const Options& options, const Array& sum, std::uint32_t tile) {
  const std::size_t size = sum.type.size;
  if (options.layout.block_bytes % size != 0) {
    throw Failure("--block must be a multiple of " + std::to_string(size) + " bytes for " + sum.type.name());
  }
  const std::uint64_t capacity = std::clamp<std::uint64_t>(options.window_bytes / size, 1, max_window_elements);
  const std::uint64_t elements = std::clamp<std::uint64_t>(sum.elements(), 1, capacity);
  return {sum.type, elements * size, tile, tile == 0 ? 0 : options.clients,
          sum.elements() <= capacity ? 1 : slot_count};
}

// getrusage() would count the memory of the process that this one was forked from.
std::uint64_t peak_memory_bytes() {
  const File status(std::fopen("/proc/self/status", "r"));
  for (std::optional<std::string> line; status && (line = read_line(status.get()));) {
    if (begins(*line, "VmHWM:")) return std::stoull(line->substr(6)) * 1024;
  }
  return 0;
}

class Run : Trial {
 public:
  Run(const Options& options, const Operands& operands, Workers& workers, std::uint32_t tile)
      : options_(options),
        plan_(make_plan(options, operands.sum, tile)),
        // CUDA starts while the servers are logged in to.
        starting_gpu_(
            std::async(options.device == "gpu" ? std::launch::async : std::launch::deferred, open_gpu, plan_)),
        cpu_(open_cpu(plan_, workers)),
        striper_(options.name, options.layout, operands.sum),
        summation_(*operands.a, *operands.b, plan_, workers, striper_) {}

  Report perform() {
    Report report;
    if (options_.device == "auto" && options_.dump.empty()) {
      report.why_no_gpu = sum_on_faster_device(*this);
      report.on_gpu = report.why_no_gpu.empty();
    } else {
      report.on_gpu = options_.device == "gpu";
      if (options_.device == "auto") report.why_no_gpu = "a dump shows one device; give --device gpu for that";
      sum_on_chosen_device(report.on_gpu);
    }
    striper_.commit();
    fill_in(report);
    return report;
  }

 private:
  Device& device(bool on_gpu) const { return on_gpu ? *gpu_ : *cpu_; }
  Pace sum(bool on_gpu, std::uint64_t windows) override { return summation_.advance(device(on_gpu), windows); }
  double windows_left() const override { return summation_.windows_left(); }
  void start_gpu() override { gpu_ = starting_gpu_.get(); }

  void sum_on_chosen_device(bool on_gpu) {
    try {
      if (on_gpu) start_gpu();
    } catch (const Failure& failure) {
      throw Failure(std::string("no GPU can be used: ") + failure.what());
    }
    const auto dump = options_.dump.empty() ? nullptr : std::make_unique<Dump>(options_.dump, plan_, device(on_gpu));
    summation_.advance(device(on_gpu), UINT64_MAX, dump.get());
  }

  void fill_in(Report& report) const {
    report.name = options_.name;
    report.manifest = striper_.manifest();
    report.device = device(report.on_gpu).description();
    report.tile = plan_.tile;
    report.clients = device(report.on_gpu).clients();
    report.windows = summation_.windows_done();
    report.load_seconds = summation_.load_seconds();
    if (gpu_) report.device_seconds = gpu_->seconds;
    report.device_seconds.sum += cpu_->seconds.sum;
    report.device_seconds.exchange += cpu_->seconds.exchange;
    report.send_seconds = striper_.seconds();
    for (std::size_t i = 0; i < report.manifest.servers.size(); ++i)
      report.write_seconds.push_back(striper_.write_seconds(i));
    report.total_seconds = watch_.seconds();
    report.peak_memory_bytes = peak_memory_bytes();
  }

  const Stopwatch watch_;
  const Options& options_;
  const Plan plan_;
  std::future<std::unique_ptr<Device>> starting_gpu_;
  std::unique_ptr<Device> gpu_;
  std::unique_ptr<Device> cpu_;
  Striper striper_;  // after the devices, so that it stops reading their buffers before they are freed
  Summation summation_;
};

std::string run_all(const Options& options) {
  if (options.help) return usage;
  const Operands operands = open_operands(options);
  // A window is too small to gain from more threads than this.
  constexpr unsigned useful_threads = 16;
  Workers workers(options.threads != 0 ? options.threads : std::min(available_cpus(), useful_threads));
  std::vector<Report> reports;
  reports.reserve(options.tiles.size());
  for (const std::uint32_t tile : options.tiles) reports.push_back(Run(options, operands, workers, tile).perform());
  return options.json ? as_json(reports) : as_text(reports);
}

}  // namespace
}  // namespace matsum

int main(int argc, char** argv) {
  std::optional<matsum::Options> options;
  try {
    options = matsum::parse_options({argv + 1, argv + argc}, matsum::configured_servers);
    const std::string text = matsum::run_all(*options);
    matsum::put(stdout, text.data(), text.size(), "the report");
    matsum::flush(stdout, "the report");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cjs-matsum: %s%s\n", error.what(), options ? "" : " (see --help)");
    return options ? 1 : 2;
  }
}
