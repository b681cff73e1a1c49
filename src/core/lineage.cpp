#include "core/lineage.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"

namespace cjs {
namespace {

constexpr std::string_view kIdentityPrefix = "identity.";

// No copy of a file has its change time.
std::string identity_of(const Core& core, const std::string& name) {
  struct stat file {};
  if (stat((core.directory + "/" + name).c_str(), &file) != 0) return "";
  return fmt::format("{} {}.{}", name, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

// Under a new name each time, so that an older jobs.db that is put back beside it shows too.
void renew_identity(Core& core, bool is_stopping) {
  const std::string name = std::string(kIdentityPrefix) + random_hex(8);
  write_file(core.directory + "/" + name, "");
  JobStore& store = core.jobs.store();
  store.transaction([&] {
    store.set_setting("identity", identity_of(core, name));
    store.set_setting("stopped", is_stopping ? "yes" : "");
  });
  for (const auto& entry : std::filesystem::directory_iterator(core.directory)) {
    const std::string other = entry.path().filename();
    if (other.starts_with(kIdentityPrefix) && other != name) unlink(entry.path().c_str());
  }
}

// Returns whether there was any job.
bool set_frozen(Core& core, JobTable::Edit& change, bool frozen) {
  const std::vector<JobId> ids = core.jobs.store().unfinished_up_to(core.inherited_number);
  for (const JobId id : ids) change.apply(id, race::Freeze{frozen});
  return !ids.empty();
}

// Stores that share a branch have not yet noticed each other.
void start_branch(Core& core) {
  core.branch = random_hex(8);
  core.jobs.store().set_setting("branch", core.branch);
}

}  // namespace

void check_state_directory(Core& core) {
  JobStore& store = core.jobs.store();
  const std::string identity = store.setting("identity");
  core.inherited_number = core.last_number;
  core.branch = store.setting("branch");
  core.edit([&](JobTable::Edit& change) {
    if (core.branch.empty()) start_branch(core);
    if (identity.empty() || identity == identity_of(core, identity.substr(0, identity.find(' ')))) return;
    log_line("the state directory has been moved, copied or restored");
    start_branch(core);
    // A core that was copied while it ran may still be running, and may not have left its next mark yet.
    const bool may_be_a_move = store.setting("stopped") == "yes" && store.setting("lineage") != "forked";
    if (set_frozen(core, change, true)) store.set_setting("lineage", may_be_a_move ? "unchecked" : "forked");
  });
  core.is_unchecked = store.setting("lineage") == "unchecked";
  renew_identity(core, false);
}

void note_clean_stop(Core& core) { renew_identity(core, true); }

// It is written in place, at a fixed width, so that a full disk cannot empty it.
std::string mark_command(const Core& core, const std::string& spool) {
  return fmt::format("{{ echo {:015} {:015} {} 1<>{}/marks/{}; }} 2>/dev/null\n", core.jobs.commits, core.last_number,
                     core.branch, spool, core.jobs.epoch);
}

std::vector<std::string> read_marks(Core& core, const Station& station, const std::vector<std::string>& lines) {
  JobStore& store = core.jobs.store();
  std::vector<std::string> older;
  for (const std::string& line : lines) {
    // "mark EPOCH COMMITS LAST_NUMBER BRANCH"
    const std::vector<std::string> words = split_words(line);
    if (words.size() != 5 || words[1] == core.jobs.epoch) continue;
    if (store.commits(words[1]) >= parse_integer(words[2]).value_or(0)) {
      older.push_back(words[1]);
      continue;
    }
    if (!store.setting("other branch " + words[4]).empty()) continue;
    log_line(station.config->name + ": another copy of this state directory, or a later one, has worked there");
    const std::int64_t last_number =
        std::max(core.last_number, std::min<std::int64_t>(parse_integer(words[3]).value_or(0), INT32_MAX));
    core.edit([&](JobTable::Edit& change) {
      if (words[4] == core.branch) start_branch(core);
      store.set_setting("other branch " + words[4], "seen");
      store.set_setting("lineage", "forked");
      store.set_setting("last_number", std::to_string(last_number));
      set_frozen(core, change, true);
    });
    core.last_number = last_number;
    core.is_unchecked = false;
  }
  core.checked_entries.insert(station.key);
  if (core.is_unchecked && core.config_error.empty() && clusters_to_check(core).empty()) {
    core.edit([&](JobTable::Edit& change) {
      store.set_setting("lineage", "");
      set_frozen(core, change, false);
    });
    core.is_unchecked = false;
  }
  return older;
}

std::vector<std::string> clusters_to_check(const Core& core) {
  std::vector<std::string> names;
  if (!core.is_unchecked) return names;
  for (const auto& [name, entry] : core.accepting->entries) {
    if (!core.checked_entries.contains(entry.key)) names.push_back(name);
  }
  return names;
}

}  // namespace cjs
