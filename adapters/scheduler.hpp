// What all adapters do alike: the site's own command lines, and the batch file.
#pragma once

#include <string>

#include "adapters/complaints.hpp"
#include "adapters/request.hpp"
#include "cjs/adapter.hpp"

namespace cjs::adapters {

class Scheduler : public Adapter {
 public:
  explicit Scheduler(const ClusterConfig& cluster);

  std::string batch_script(const SiteRequest& request, const std::string& token,
                           const std::string& directory) const override;
  // For a scheduler whose listing is all that it can tell.
  std::string ask_command(const Words& ids) const override;
  std::optional<Jobs> parse_ask(const Reply& reply, const Words& ids) const override;
  EndCause cause_in(std::string_view) const override { return EndCause::none; }
  // Looks for the name in the listing.
  std::string find_command(const std::string& token) const override;
  std::optional<Words> parse_find(const Reply& reply, const std::string& token) const override;
  // The functions KIND_on_node and KIND_time_limit of adapters/*.sh.
  std::string on_node_command() const override { return script(kind_ + "_on_node \"$@\""); }
  std::string time_limit_command() const override { return script(kind_ + "_time_limit"); }

 protected:
  // Lines that put the scheduler's commands on PATH, and make our own programs of the same names step aside.
  const std::string& preamble() const { return preamble_; }
  // As script(), in the spool that holds the copy's `directory`.
  std::string submit_script(const std::string& directory, const std::string& commands) const;
  // One of the scheduler's commands as the site spells it, with these arguments quoted.
  std::string call(const std::string& name, const Words& arguments = {}) const;
  // `commands`, after the functions of adapters/*.sh that they need, and each site_NAME that those call.
  std::string with_functions(const std::string& commands) const;
  // The same after the preamble.
  std::string script(const std::string& commands) const { return preamble_ + with_functions(commands); }
  const Words& directives() const { return directives_; }
  // What the entry's `directives` and `commands` give to an option of the submit command, such as "-l" or "--gres".
  Words entry_values(const std::string& option) const;
  // "-v" and its list, if the scheduler is to see any variables. One list replaces another, so it has the entry's too.
  Words variable_options(const SiteRequest& request) const;
  // What the job asks for and this scheduler has no word for, though the job can do without.
  virtual Words not_passed_on(const SiteRequest&) const { return {}; }

 private:
  std::string kind_;
  std::string preamble_;
  StringMap commands_;
  Words directives_;
  const SubmitSyntax* syntax_;
};

inline constexpr std::string_view kThisUser = "\"$(id -un)\"";

// For not_passed_on(): those of the job's account, project and group that are none of `passed`.
Words payers_but(const SiteRequest& request, const Words& passed);
// Adds the option and its value as two words, if there is a value.
void add_option(Words& words, const std::string& option, const std::string& value);
Words operator+(Words words, const Words& more);
// "SIGUSR1" for "USR1". Numbers and PBS's words, such as "suspend", stay.
std::string with_sig(const std::string& signal);
// The same as kill names it.
std::string for_kill(const std::string& signal);
// sh that applies PBS's limits on CPU time and address space, where the scheduler has none such.
std::string process_limits(const Resources& resources);
// The job-wide resources but those limits.
StringMap beyond_process_limits(const Resources& resources);

// The parts of a job's prelude, as sh.
struct Prelude {
  std::string setup;
  std::string remote_id;
  std::string queue;
  std::string node = "0";
  bool starts_all = false;
  std::string nodefile;
  std::string each_node = "\"$@\"";

  std::string text() const;
};

}  // namespace cjs::adapters
