// The core's half of `cjs flow`. flow/client.hpp describes the messages.

#include "extension/extension.hpp"
#include "flow/client.hpp"
#include "flow/engine/engine.hpp"

namespace cjs {
namespace {

class FlowExtension final : public Extension {
 public:
  explicit FlowExtension(Services& services) : engine_(services, state_directory() + "/flows.db") {
    services.serve("flow-run", [this](Connection& user) { user.send(engine_.run(user.receive<FlowRequest>())); });
    services.serve("flow-dry-run",
                   [this](Connection& user) { user.send(engine_.dry_run(user.receive<FlowRequest>())); });
    services.serve("flow-results",
                   [this](Connection& user) { user.send(engine_.store().results(user.receive<std::string>())); });
    services.serve("flow-list", [this](Connection& user) { user.send(engine_.store().list()); });
    services.serve("flow-watch", [this](Connection& user) { watch(user, user.receive<FlowRequest>().id); });
    services.serve("flow-plan",
                   [this](Connection& user) { user.send(*engine_.store().load(user.receive<FlowRequest>().id).plan); });
    services.serve("flow-cancel", [this](Connection& user) {
      const auto request = user.receive<FlowRequest>();
      engine_.cancel(request.id, request.discard);
      user.send(Nothing{});
    });
  }

  void finished(const JobDetails& job) override { engine_.finished(job); }
  bool has_work() override { return engine_.has_work(); }

 private:
  void watch(Connection& user, std::int64_t id) {
    std::string told;
    do {
      const std::int64_t began = steady_milliseconds();
      const FlowStatus flow = engine_.status(id);
      std::string latest = encode(flow);
      if (latest != told) user.send(flow);
      told = std::move(latest);
      // A large flow is looked at less often.
      const std::int64_t pause = std::min<std::int64_t>(200 + 100 * (steady_milliseconds() - began), 3000);
      engine_.await_turn(id, flow.state == "running", std::chrono::milliseconds(pause));
    } while (!user.peer_has_gone());
  }

  FlowEngine engine_;
};

const ExtensionEntry kFlowExtension([](Services& services) -> std::unique_ptr<Extension> {
  return std::make_unique<FlowExtension>(services);
});

}  // namespace
}  // namespace cjs
