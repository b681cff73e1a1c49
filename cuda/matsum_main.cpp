// cjs-matsum: windows of A and B are loaded, summed and exchanged on a device, and striped across the servers.
#include <random>

#include "device.hpp"
#include "dump.hpp"
#include "input.hpp"
#include "options.hpp"
#include "report.hpp"
#include "striper.hpp"

namespace matsum {

#ifndef MATSUM_WITH_CUDA
std::unique_ptr<Device> open_gpu(const Plan&) { throw Failure("this program was built without nvcc"); }
#endif

namespace {

struct Operands {
  std::unique_ptr<Input> a;
  std::unique_ptr<Input> b;
  Matrix sum;
};

Operands open_operands(const Options& options) {
  if (const auto& shape = options.generated) {
    return {generate(*shape, 2 * options.seed), generate(*shape, 2 * options.seed + 1), *shape};
  }
  Operands operands{open_npy(options.files[0]), open_npy(options.files[1]), {}};
  const Matrix& a = operands.a->matrix;
  const Matrix& b = operands.b->matrix;
  if (a.shape() != b.shape()) {
    throw Failure("the shapes differ: " + options.files[0] + " is " + a.shape() + " and " + options.files[1] + " is " +
                  b.shape());
  }
  operands.sum = {a.rows, a.columns, a.type == b.type ? a.type : Type::float64};
  return operands;
}

Plan make_plan(const Options& options, const Matrix& sum, std::uint32_t tile) {
  const std::size_t size = size_of(sum.type);
  if (options.block_bytes % size != 0) {
    throw Failure("--block must be a multiple of " + std::to_string(size) + " bytes for " + name_of(sum.type));
  }
  const std::uint64_t elements = std::clamp<std::uint64_t>(sum.elements(), 1, options.window_bytes / size);
  return {sum.type, elements * size, tile, tile == 0 ? 0 : options.clients};
}

std::unique_ptr<Device> open_device(const Options& options, const Plan& plan, Workers& workers, Report& report) {
  if (options.device == "cpu") return open_cpu(plan, workers);
  try {
    auto gpu = open_gpu(plan);
    report.on_gpu = true;
    return gpu;
  } catch (const Failure& failure) {
    if (options.device == "gpu") throw Failure(std::string("no GPU can be used: ") + failure.what());
    report.why_no_gpu = failure.what();
    return open_cpu(plan, workers);
  }
}

std::string new_run_id() {
  std::random_device random;
  return hex(random(), 8) + hex(random(), 8);
}

// getrusage() would count the memory of the process that this one was forked from.
std::uint64_t peak_memory_bytes() {
  const File status(std::fopen("/proc/self/status", "r"));
  for (std::optional<std::string> line; status && (line = read_line(status.get()));) {
    if (begins(*line, "VmHWM:")) return std::stoull(line->substr(6)) * 1024;
  }
  return 0;
}

void load(Input& input, Type type, Workers& workers, const Window& window, char* out) {
  input.load(workers, window, out);
  if (input.matrix.type != type) widen(input.matrix.type, window.elements(), out);
}

void stream(const Operands& operands, const Plan& plan, Workers& workers, Device& device, Striper& striper, Dump* dump,
            Report& report) {
  const std::size_t size = size_of(plan.type);
  // A GPU works on one window while the next is loaded.
  const std::size_t lead = report.on_gpu && dump == nullptr ? 1 : 0;
  std::deque<std::pair<unsigned, Window>> started;
  const auto send_oldest = [&] {
    const auto [slot, window] = started.front();
    started.pop_front();
    device.finish(slot);
    if (dump != nullptr) dump->add(slot, window);
    striper.send(device.buffers(slot).c, window.elements() * size);
  };
  for (std::uint64_t first = 0; first < operands.sum.elements(); ++report.windows) {
    const Window window = window_at(operands.sum, first, plan.window_bytes / size, plan.tile);
    const auto slot = unsigned(report.windows % slot_count);
    report.load_seconds += timed([&] {
      load(*operands.a, plan.type, workers, window, device.buffers(slot).a);
      load(*operands.b, plan.type, workers, window, device.buffers(slot).b);
    });
    striper.wait(slot_count - 1 - started.size());  // until this slot's c has gone out
    device.start(slot, window);
    started.emplace_back(slot, window);
    if (started.size() > lead) send_oldest();
    first += window.elements();
  }
  while (!started.empty()) send_oldest();
}

Report run(const Options& options, const Operands& operands, Workers& workers, std::uint32_t tile) {
  const Stopwatch watch;
  Report report;
  const Plan plan = make_plan(options, operands.sum, tile);
  const auto device = open_device(options, plan, workers, report);
  // Made after the device, so that it stops reading the device's buffers before they are freed.
  Striper striper(options.name, {new_run_id(), operands.sum, options.block_bytes, options.servers});
  const auto dump = options.dump.empty() ? nullptr : std::make_unique<Dump>(options.dump, plan, *device);
  stream(operands, plan, workers, *device, striper, dump.get(), report);
  striper.commit();

  report.name = options.name;
  report.manifest = striper.manifest();
  report.device = device->description();
  report.tile = tile;
  report.clients = device->clients();
  report.device_seconds = device->seconds;
  report.send_seconds = striper.seconds();
  for (std::size_t i = 0; i < options.servers.size(); ++i) report.write_seconds.push_back(striper.write_seconds(i));
  report.total_seconds = watch.seconds();
  report.peak_memory_bytes = peak_memory_bytes();
  return report;
}

std::string run_all(const Options& options) {
  if (options.help) return usage;
  const Operands operands = open_operands(options);
  // A window is too small to gain from more threads than this.
  constexpr unsigned useful_threads = 16;
  Workers workers(options.threads != 0 ? options.threads : std::min(available_cpus(), useful_threads));
  std::vector<Report> reports;
  reports.reserve(options.tiles.size());
  for (const std::uint32_t tile : options.tiles) reports.push_back(run(options, operands, workers, tile));
  return options.json ? as_json(reports) : as_text(reports);
}

}  // namespace
}  // namespace matsum

int main(int argc, char** argv) {
  std::optional<matsum::Options> options;
  try {
    options = matsum::parse_options({argv + 1, argv + argc});
    const std::string text = matsum::run_all(*options);
    matsum::put(stdout, text.data(), text.size(), "the report");
    matsum::flush(stdout, "the report");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cjs-matsum: %s%s\n", error.what(), options ? "" : " (see --help)");
    return options ? 1 : 2;
  }
}
