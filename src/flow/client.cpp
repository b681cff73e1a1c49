#include "flow/client.hpp"

#include <unistd.h>

#include "client/client.hpp"

namespace cjs {

Connection FlowClient::ask(const std::string& verb, const FlowRequest& request) const {
  Connection core = call_core(verb, programs_);
  core.send(request);
  return core;
}

std::int64_t FlowClient::start(const FlowDescription& description) const {
  const FlowPlan planned = make_plan(description);
  Connection core = call_core("flow-start", programs_);
  core.send(planned);
  return core.receive<FlowStatus>().id;
}

std::vector<FlowStatus> FlowClient::list() const {
  return call_core("flow-list", programs_).receive<std::vector<FlowStatus>>();
}

FlowStatus FlowClient::status(std::int64_t id) const { return ask("flow-watch", {id}).receive<FlowStatus>(); }

FlowStatus FlowClient::wait(std::int64_t id, const std::function<void(const FlowStatus&)>& changed,
                            const std::function<void(int fd)>& idle) const {
  for (;;) {
    try {
      Connection core = ask("flow-watch", {id});
      for (;;) {
        auto flow = core.receive<FlowStatus>();
        changed(flow);
        if (flow.state != "running") return flow;
        if (idle) idle(core.fd());
      }
    } catch (const Disconnected&) {
      sleep(1);
    }
  }
}

FlowPlan FlowClient::plan(std::int64_t id) const { return ask("flow-plan", {id}).receive<FlowPlan>(); }

void FlowClient::cancel(std::int64_t id, bool discard) const { ask("flow-cancel", {id, discard}).receive<Nothing>(); }

void FlowClient::resume(std::int64_t id) const {
  const FlowDescription before = plan(id).description;
  const FlowPlan mended = make_plan(before.file.empty() ? before : read_flow_file(before.file));
  Connection core = ask("flow-resume", {id});
  core.send(mended);
  core.receive<Nothing>();
}

}  // namespace cjs
