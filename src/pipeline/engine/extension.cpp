// Pipelines in the core. It has no engine, and so no database or thread, until the user first asks about one.
//
//   pipeline    StringMap -> Printout; see pipeline/engine/requests.hpp
//   host-work   Nothing -> StringMap from each PC to its segment and current work
#include <unistd.h>

#include <atomic>

#include "base/attempt.hpp"
#include "pipeline/engine/report.hpp"
#include "pipeline/engine/requests.hpp"

namespace cjs {
namespace {

class PipelineExtension final : public Extension {
 public:
  explicit PipelineExtension(Services& services) : services_(services) {
    services.serve("pipeline", [this](Connection& user) {
      const auto request = user.receive<StringMap>();
      user.send(pipeline::answer(engine(), request));
    });
    services.serve("host-work", [this](Connection& user) {
      user.receive<Nothing>();
      user.send(host_work());
    });
    // A store that cannot be read must not keep jobs from running; `cjs pipeline` says what is wrong with it.
    if (access(pipeline::Engine::store_path().c_str(), F_OK) == 0) attempt("pipelines", [this] { engine(); });
  }

  bool has_work() override {
    pipeline::Engine* made = engine_;
    if (made == nullptr) return false;
    const pipeline::Guard lock(made->mutex);
    return !made->active.empty() || !made->bills.empty();
  }

 private:
  pipeline::Engine& engine() {
    const std::lock_guard lock(making_);
    if (engine_ == nullptr) {
      engine_ = new pipeline::Engine(services_);
      engine_.load()->resume();
    }
    return *engine_;
  }

  StringMap host_work() {
    pipeline::Engine* made = engine_;
    if (made == nullptr) return {};
    const pipeline::Guard lock(made->mutex);
    return pipeline::host_work(*made);
  }

  Services& services_;
  std::mutex making_;
  std::atomic<pipeline::Engine*> engine_ = nullptr;
};

const ExtensionEntry kPipelineExtension([](Services& services) -> std::unique_ptr<Extension> {
  return std::make_unique<PipelineExtension>(services);
});

}  // namespace
}  // namespace cjs
