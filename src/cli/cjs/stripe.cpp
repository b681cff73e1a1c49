// cjs stripe: reads back what cjs-matsum wrote to the storage servers.
#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "cli/cjs/command.hpp"
#include "config/config.hpp"
#include "cuda/npy.hpp"
#include "cuda/stored_matrix.hpp"

namespace cjs {
namespace {

struct StripeRequest {
  std::string name;
  std::vector<std::string> servers;
  std::string output;

  matsum::StoredMatrix open(const matsum::StoredMatrix::FaultHandler& on_fault) const {
    const auto chosen = servers.empty() ? load_config(environment_value("CJS_CONFIG")).storage : servers;
    if (chosen.empty()) throw Error("give --server for each server, or list them under `storage` in the configuration");
    return {name, chosen, on_fault};
  }
};

void write_stripes_as_npy(const StripeRequest& request, std::FILE* out, const std::string& out_name) {
  auto stored = request.open([](const std::string& fault) { fmt::print(stderr, "cjs: {}\n", fault); });
  const auto write = [&](std::string_view bytes) { matsum::put(out, bytes.data(), bytes.size(), out_name); };
  write(matsum::npy_header(stored.manifest().matrix));
  stored.read(write, [](const std::string& fault) { throw Error(fault); });
  matsum::flush(out, out_name);
}

void cat_stripes(const StripeRequest& request) {
  namespace fs = std::filesystem;
  const std::string& path = request.output;
  if (path.empty()) {
    if (isatty(STDOUT_FILENO) != 0) throw Error("a .npy file is not for a terminal: give -o FILE, or redirect it");
    return write_stripes_as_npy(request, stdout, "the output");
  }
  // A device or a pipe must be written to, not replaced.
  if (fs::exists(path) && !fs::is_regular_file(path)) {
    return write_stripes_as_npy(request, matsum::open_file(path, "w").get(), path);
  }
  const std::string target = fs::weakly_canonical(path);
  const std::string part = target + "." + random_hex(8) + ".part";
  const matsum::File file = matsum::open_file(part, "wx");
  try {
    write_stripes_as_npy(request, file.get(), path);
    if (fsync(fileno(file.get())) != 0 || std::rename(part.c_str(), target.c_str()) != 0) throw_errno(path);
  } catch (...) {
    std::remove(part.c_str());
    throw;
  }
}

void verify_stripes(const StripeRequest& request) {
  bool faulty = false;
  const auto report = [&](const std::string& fault) {
    fmt::print("{}\n", fault);
    faulty = true;
  };
  auto stored = request.open(report);
  std::uint64_t good = 0;
  stored.read([&](std::string_view) { ++good; }, report);
  const matsum::Manifest& manifest = stored.manifest();
  fmt::print("{}: {} {}, {} of {} blocks are good\n", request.name, manifest.matrix.shape(),
             name_of(manifest.matrix.type), good, manifest.blocks());
  if (faulty) throw CLI::RuntimeError(1);
}

const CommandGroup stripe_commands([](CLI::App& app) {
  CLI::App* group = app.add_subcommand("stripe", "Read a result of cjs-matsum")->require_subcommand(1);
  const auto request = std::make_shared<StripeRequest>();
  const auto add = [&](const char* name, const char* description, void (*perform)(const StripeRequest&)) {
    CLI::App* command = group->add_subcommand(name, description)->callback([=] { perform(*request); });
    command->add_option("name", request->name, "The --name it was stored under")->required();
    command->add_option("--server", request->servers, "Each server, in order (default: the configuration's storage)")
        ->allow_extra_args(false);
    return command;
  };
  add("cat", "Rebuild the .npy file", cat_stripes)
      ->add_option("-o,--output", request->output, "The file to write (default: standard output)");
  add("verify", "Check every block and every copy of the manifest", verify_stripes);
});

}  // namespace
}  // namespace cjs
