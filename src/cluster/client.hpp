// One cluster, logged in to: the engine's commands as operations there. All remote shell of the core is called from
// here.
#pragma once

#include <atomic>
#include <mutex>

#include "cluster/copy_files.hpp"
#include "engine/commands.hpp"

namespace cjs {

// Thread-safe. Each call blocks, and throws if it fails: LinkError if the link is at fault.
class ClusterClient {
 public:
  // Logs in, makes the spool, and leaves this core's mark there.
  ClusterClient(const engine::LogIn& command, std::shared_ptr<Link> link, const std::string& store_id, Stager& stager);
  const engine::LogIn::Result& login() const { return login_; }
  const Endpoint& endpoint() const { return endpoint_; }
  // Whether it is still the same login.
  bool is_up() const;

  // It never blocks, so that no pool of threads stands between a claim and its grant.
  void start(const engine::WorkGates& command,
             std::function<void(std::optional<engine::WorkGates::Result>, const std::string&)> done) const;

  engine::SendInputs::Result perform(const engine::SendInputs& command, const Progress& progress) const;
  engine::Collect::Result perform(const engine::Collect& command, const Progress& progress) const;
  Nothing perform(const engine::MakeCopy& command) const;
  SubmitResult perform(const engine::Submit& command) const;
  Nothing perform(const engine::Cancel& command) const;
  engine::List::Result perform(const engine::List& command) const;
  engine::Ask::Result perform(const engine::Ask& command) const;
  Survey perform(const engine::TakeSurvey& command) const;
  engine::Probe::Result perform(const engine::Probe& command) const;
  engine::ReadSiteOutput::Result perform(const engine::ReadSiteOutput& command) const;
  engine::BringSiteOutput::Result perform(const engine::BringSiteOutput& command) const;
  engine::ListCopies::Result perform(const engine::ListCopies& command) const;
  Nothing perform(const engine::Tidy& command) const;

  void signal(JobId job, const race::Copy& copy, const std::string& name) const;
  // A piece of a file from `offset`. One that does not exist is empty.
  std::string read_piece(const std::string& path, std::int64_t offset) const;

  // Of qsub and its like inside the job in `directory`.
  std::vector<std::string> pending_requests(const std::string& directory) const;
  std::string read_request(const std::string& directory, const std::string& name, std::size_t limit) const;
  void reply(const std::string& directory, const std::string& name, const Printout& printout) const;

 private:
  std::vector<std::string> find_by_name(const std::string& name) const;
  Collected collect(const engine::Collect& command, CollectRequest request, const Progress& progress) const;
  Reply run(const std::string& script) const;
  std::string mark_command(const engine::Mark& mark) const;

  Stager& stager_;
  std::unique_ptr<const Adapter> adapter_;
  Endpoint endpoint_;
  RemoteUser user_;
  engine::LogIn::Result login_;
  std::int64_t logins_ = 0;
  std::string epoch_;
  mutable std::atomic<bool> lacks_hard_links_ = false;  // its spool has refused one
  mutable std::mutex mark_mutex_;
  mutable engine::Mark newest_mark_;
};

// sh that calls a function of remote/spool.sh.
std::string in_spool(const std::vector<std::string>& words);
// What a command that failed had to say, on one line.
std::string complaint(const Reply& reply);

}  // namespace cjs
