#include "cjs/sequence.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "flow/client.hpp"

namespace cjs {
namespace {

// The core that was installed with this library.
FlowClient installed_client() {
  Dl_info library{};
  std::error_code error;
  dladdr(reinterpret_cast<void*>(&installed_client), &library);
  return FlowClient(std::filesystem::canonical(library.dli_fname, error).parent_path() / CJS_PROGRAMS_FROM_LIBRARY);
}

}  // namespace

FlowStatus Flow::status() const { return installed_client().status(id_); }
FlowStatus Flow::wait() const {
  return installed_client().wait(id_, [](const FlowStatus&) {});
}
void Flow::cancel(bool discard_intermediates) const { installed_client().cancel(id_, discard_intermediates); }
void Flow::resume() const { installed_client().resume(id_, {}); }

Sequence Sequence::begin(const std::string& directory) {
  Sequence sequence;
  std::error_code error;
  sequence.directory_ = std::filesystem::canonical(directory, error);
  if (error) throw Error(directory + ": " + error.message());
  return sequence;
}

Sequence& Sequence::submit(Step step) {
  steps_.push_back(std::move(step));
  return *this;
}

Sequence& Sequence::keep(std::string file) {
  keep_.push_back(std::move(file));
  return *this;
}

Sequence& Sequence::replicas(int count) {
  replicas_ = count;
  return *this;
}

Sequence& Sequence::value(const std::string& name, std::string text) {
  values_[name] = std::move(text);
  return *this;
}

Sequence& Sequence::logs(std::string folder) {
  logs_ = std::move(folder);
  return *this;
}

Sequence& Sequence::force(std::string step) {
  forced_.push_back(std::move(step));
  return *this;
}

FlowDescription Sequence::description() const {
  return {
      .directory = directory_, .steps = steps_, .keep = keep_, .replicas = replicas_, .values = values_, .logs = logs_};
}

std::vector<DueStep> Sequence::dry_run() const { return installed_client().dry_run(description(), forced_); }
Flow Sequence::end() const { return Flow(installed_client().start(description(), forced_).id); }

}  // namespace cjs
