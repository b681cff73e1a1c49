#include "flow/client.hpp"

#include <unistd.h>

#include "client/client.hpp"

namespace cjs {

Connection FlowClient::ask(const std::string& verb, const FlowRequest& request) const {
  Connection core = call_core(verb, programs_);
  core.send(request);
  return core;
}

FlowPlan FlowClient::plan(const FlowDescription& description) const {
  return make_plan(description, [&] {
    Connection core = call_core("flow-results", programs_);
    core.send(description.source());
    return core.receive<StringMap>();
  });
}

FlowStatus FlowClient::start(const FlowDescription& description, const std::vector<std::string>& forced) const {
  return ask("flow-run", {.forced = forced, .plan = encode(plan(description))}).receive<FlowStatus>();
}

std::vector<DueStep> FlowClient::dry_run(const FlowDescription& description,
                                         const std::vector<std::string>& forced) const {
  return ask("flow-dry-run", {.forced = forced, .plan = encode(plan(description))}).receive<std::vector<DueStep>>();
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

FlowDescription FlowClient::describe_anew(std::int64_t id) const {
  const FlowDescription before = plan(id).description;
  return before.file.empty() ? before : read_flow_file(before.file);
}

FlowStatus FlowClient::resume(std::int64_t id, const std::vector<std::string>& forced) const {
  return ask("flow-run", {.id = id, .forced = forced, .plan = encode(plan(describe_anew(id)))}).receive<FlowStatus>();
}

}  // namespace cjs
