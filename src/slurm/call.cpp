#include "slurm/call.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>

#include <algorithm>

#include "base/system.hpp"
#include "base/text.hpp"
#include "slurm/slurm.hpp"
#include "slurm/values.hpp"

namespace cjs::slurm {
namespace {

Identity look_up_identity(const std::string& name) {
  std::vector<char> buffer(std::size_t{1} << 20);  // a group's entry lists all its members
  passwd user{};
  passwd* known_user = nullptr;
  getpwnam_r(name.c_str(), &user, buffer.data(), buffer.size(), &known_user);
  if (known_user == nullptr) return {};
  Identity identity{std::to_string(user.pw_uid), std::to_string(user.pw_gid)};
  group entry{};
  group* known_group = nullptr;
  getgrgid_r(user.pw_gid, &entry, buffer.data(), buffer.size(), &known_group);
  identity.group = known_group != nullptr ? entry.gr_name : identity.gid;
  return identity;
}

}  // namespace

Call::Call(const Invocation& typed, Server& core, PrintoutSink pieces)
    : invocation(typed), server(core), server_name(core.name()), now(cjs::now()), sink_(std::move(pieces)) {}

void Call::print_line(std::string_view line) {
  constexpr std::size_t kPieceBytes = 1 << 18;
  printout.out.append(line).push_back('\n');
  if (sink_ && printout.out.size() >= kPieceBytes) sink_({std::exchange(printout.out, {}), "", kMoreFollows});
}

void Call::warn(const std::string& message) {
  printout.err += fmt::format("{}: error: {}\n", invocation.program, message);
}

void Call::report(const Error& error) {
  if (dynamic_cast<const Verbatim*>(&error) != nullptr) {
    printout.err += fmt::format("{}\n", error.what());
  } else {
    warn(error.what());
  }
  printout.status = std::max(printout.status, error.status());
}

void Call::ask_again_after(const std::string& seconds) {
  const std::int64_t pause = parse_integer(seconds).value_or(0);
  if (pause <= 0 || pause >= INT32_MAX) throw Error("--iterate=" + one_line(seconds));
  if (!sink_) throw Error("--iterate cannot be used inside a job");
  print_line("");
  printout.status = kAskAgain - static_cast<int>(pause);
}

std::optional<std::string> Call::variable(const std::string& name) const {
  const auto found = invocation.environment.find(name);
  return found == invocation.environment.end() ? std::nullopt : std::optional(found->second);
}

std::string Call::date(Seconds time, const char* never) const {
  return time == 0 ? never : date_text(time, variable("SLURM_TIME_FORMAT").value_or(""), now);
}

const std::vector<ClusterView>& Call::clusters() {
  if (!clusters_) clusters_ = server.clusters();
  return *clusters_;
}

const Identity& Call::identity_of(const std::string& user) {
  const auto [entry, is_new] = identities_.try_emplace(user);
  if (is_new) entry->second = look_up_identity(user);
  return entry->second;
}

std::shared_ptr<const JobDetails> Call::details_of(JobId id) {
  std::shared_ptr<const JobDetails>& last = id.is_array() ? last_array_ : last_job_;
  // A job may be forgotten between its row and this.
  if (!last || last->row.id != id)
    last = std::make_shared<JobDetails>(server.details(id).value_or(JobDetails{.row = {.id = id}}));
  return last;
}

}  // namespace cjs::slurm
