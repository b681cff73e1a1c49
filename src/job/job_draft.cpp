#include "job/job_draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <limits>

#include "base/text.hpp"
#include "job/paths.hpp"
#include "job/values.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxNameBytes = 230;
constexpr int kArrayTooLarge = 3;

// "n" alone, or some of `letters`, each once.
void check_letters(const std::string& value, std::string_view letters, std::string_view advice) {
  const auto once = [&](char letter) {
    return contains(letters, {&letter, 1}) && std::ranges::count(value, letter) == 1;
  };
  if (value != "n" && (value.empty() || !std::ranges::all_of(value, once))) throw BadValue(std::string(advice));
}

Dependency::Kind dependency_kind(std::string_view name) {
  using Kind = Dependency::Kind;
  // Torque has a second name for each, to be used with arrays.
  if (name.ends_with("array")) name.remove_suffix(5);
  if (name == "after" || name == "afterstart") return Kind::after;
  if (name == "afterok") return Kind::afterok;
  if (name == "afternotok") return Kind::afternotok;
  if (name == "afterany") return Kind::afterany;
  throw BadValue(fmt::format("cjs has no '{}' dependency; it has after, afterok, afternotok and afterany", name));
}

void add_dependency(JobDraft& draft, Dependency::Kind kind, std::string_view text) {
  const auto typed = split_job_id(trim(text));
  if (!typed) throw BadValue(fmt::format("'{}' is not a job id", text));
  if (typed->indices && !typed->indices->empty()) throw BadValue("a job can wait for a whole array, not a part of it");
  const JobId id{parse_count(typed->number, std::numeric_limits<std::int64_t>::max()),
                 typed->indices ? JobId::kWholeArray : JobId::kPlain};
  draft.job.dependencies.push_back({kind, id});
  draft.submission.dependency_servers.push_back(typed->server);
}

void add_to_list(std::string& list, const std::string& item) { list += (list.empty() ? "" : ",") + item; }

}  // namespace

void set_job_name(JobDraft& draft, const Option& option) {
  if (option.value.size() > kMaxNameBytes) {
    throw Mistake("Job name is too long ", Mistake::kUsage, option.explain("the limit is 230 bytes"));
  }
  if (option.value.empty()) throw BadValue("a name cannot be empty");
  if (contains(option.value, "/")) throw BadValue("a name is part of a file name, so cannot hold a slash");
  draft.job.name = option.value;
}

void set_start_time(JobDraft& draft, const Option& option) {
  const Seconds time = parse_date_time(option.value, draft.context.now);
  draft.job.start_after = time > draft.context.now ? time : 0;
}

void set_checkpoint(JobDraft& draft, const Option& option) {
  if (option.value != "n" && option.value != "u" && option.value != "none") {
    throw BadValue("cjs cannot checkpoint a job: use -c n, or leave it out");
  }
  draft.job.attributes["Checkpoint"] = option.value.substr(0, 1);
}

void set_join(JobDraft& draft, const Option& option) {
  std::string value = option.value;
  if (draft.job.dialect == Dialect::nqsv && (value == "o" || value == "e")) value += value == "o" ? "e" : "o";
  if (value != "oe" && value != "eo" && value != "n") throw BadValue("use oe, eo or n");
  draft.job.join = value;
}

void set_keep(JobDraft& draft, const Option& option) {
  check_letters(option.value, "oed", "use n, or some of o, e and d");
  draft.job.keep = option.value;
}

void set_remove(JobDraft& draft, const Option& option) {
  check_letters(option.value, "oe", "use o, e or oe");
  draft.job.remove = option.value == "n" ? "" : option.value;
}

void set_mail_points(JobDraft& draft, const Option& option) {
  check_letters(option.value, "abej", "use n, or some of a (aborted), b (begun), e (ended) and j (subjobs too)");
  draft.job.mail_points = option.value;
}

void set_mail_users(JobDraft& draft, const Option& option) {
  std::vector<std::string> addresses;
  for (const std::string& item : split(option.value, ',')) {
    const std::string& address = addresses.emplace_back(trim(item));
    if (address.empty() || address.find_first_of("-|/") == 0 || contains(address, " ") ||
        one_line(address) != address) {
      throw BadValue(fmt::format("'{}' is not a mail address", address));
    }
  }
  draft.job.mail_users = join(addresses, ",");
}

void set_priority(JobDraft& draft, const Option& option) {
  const auto priority = parse_integer(std::string_view(option.value).substr(option.value.starts_with('+') ? 1 : 0));
  if (!priority || *priority < -1024 || *priority > 1023) throw BadValue("use a whole number from -1024 to 1023");
  draft.job.priority = static_cast<int>(*priority);
}

void set_destinations(JobDraft& draft, const Option& option) {
  draft.job.destinations.clear();
  for (const std::string& item : split(option.value, ',')) {
    const auto parts = split(trim(item), '@');
    if (parts.empty() || parts.size() > 2 || parts.back().empty()) {
      throw BadValue("use QUEUE, QUEUE@CLUSTER or @CLUSTER, or several with commas between");
    }
    draft.job.destinations.push_back({parts[0], parts.size() == 2 ? parts[1] : ""});
  }
}

void set_rerunnable(JobDraft& draft, const Option& option) {
  if (option.value != "y" && option.value != "n") throw BadValue("use y or n");
  draft.job.rerunnable = option.value == "y";
}

void set_shell(JobDraft& draft, const Option& option) {
  const auto shells = split(option.value, ',');
  if (shells.empty() || !std::ranges::all_of(shells, [](const std::string& shell) { return shell.starts_with('/'); })) {
    throw BadValue("give the shell's whole path, such as /bin/bash");
  }
  const auto anywhere = std::ranges::find_if(shells, [](const std::string& shell) { return !contains(shell, "@"); });
  if (anywhere == shells.end()) throw BadValue("the job may run on any host: name a shell without @HOST");
  draft.job.shell = *anywhere;
  draft.job.attributes["Shell_Path_List"] = option.value;
}

void set_user(JobDraft& draft, const Option& option) {
  const auto me = draft.job.origin.find("PBS_O_LOGNAME");
  if (me == draft.job.origin.end() || me->second != option.value) {
    throw BadValue("on each cluster a job runs as the user in that cluster's `ssh:` entry");
  }
}

void set_start_directory(JobDraft& draft, const Option& option) {
  if (option.value.empty()) throw BadValue("the path is empty");
  auto path = std::filesystem::path(absolute_path(option.value, draft.context)).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (option.name == "-w" && path != draft.job.workdir) {
    throw BadValue("PBS_O_WORKDIR is the directory that is copied: run qsub from there, or use -d");
  }
  draft.job.start_dir = path.string();
}

void set_array(JobDraft& draft, const Option& option) {
  const auto percent = option.value.find('%');
  ArraySpec array{.text = option.value.substr(0, percent)};
  array.ranges = parse_index_ranges(array.text);
  const auto parts = split(array.text.substr(0, array.text.find(':')), '-');
  if (option.name == "-J" && (array.ranges.size() > 1 || parts.size() < 2 || parts[0] == parts[1])) {
    throw BadValue("-J takes FIRST-LAST[:STEP][%LIMIT] with FIRST below LAST; -t takes any list");
  }
  if (count_indices(array.ranges) > kMaxSubjobs) {
    throw Mistake("Array job exceeds server or queue size limit", kArrayTooLarge,
                  option.explain(fmt::format("the limit is {} subjobs", kMaxSubjobs)));
  }
  if (percent != std::string::npos) array.max_running = parse_count(option.value.substr(percent + 1), kMaxSubjobs);
  draft.job.array = std::move(array);
}

void set_max_running(JobDraft& draft, const Option& option) {
  draft.max_running = parse_count(option.value, kMaxSubjobs);
}

void set_umask(JobDraft& draft, const Option& option) {
  int mask = -1;
  const char* end = option.value.data() + option.value.size();
  if (std::from_chars(option.value.data(), end, mask, 8).ptr != end || mask < 0 || mask > 0777) {
    throw BadValue("a umask is octal, such as 022");
  }
  draft.job.umask = mask;
}

static bool truth_in(const Option& option) {
  constexpr std::array kTrue{"true", "t", "y", "1"};
  constexpr std::array kFalse{"false", "f", "n", "0"};
  const std::string value = lower(option.value);
  if (std::ranges::count(kTrue, value) + std::ranges::count(kFalse, value) == 0) throw BadValue("use true or false");
  return std::ranges::count(kTrue, value) > 0;
}

void set_pack(JobDraft& draft, const Option& option) {
  draft.job.attributes["pack"] = truth_in(option) ? "True" : "False";
}

void set_block(JobDraft& draft, const Option& option) {
  draft.submission.block = truth_in(option);
  if (draft.submission.block) draft.job.attributes["block"] = "True";
}

void add_variables(JobDraft& draft, const Option& option) {
  for (const std::string& item : split_list(option.value)) {
    const auto equals = item.find('=');
    const std::string name(trim(std::string_view(item).substr(0, equals)));
    if (name.empty() && equals == std::string::npos) continue;
    // The values stay out of the message: they may be secrets.
    const auto refuse = [&](std::string_view cause) {
      return Mistake("cannot send environment with the job", 1, Option{"-v", name, option.place}.explain(cause));
    };
    if (!is_identifier(name)) throw refuse(R"(not a variable's name; a comma in a value is written \,)");
    const auto inherited = draft.context.environment.find(name);
    if (equals != std::string::npos) {
      draft.job.variables[name] = item.substr(equals + 1);
    } else if (inherited != draft.context.environment.end()) {
      draft.job.variables[name] = inherited->second;
    } else if (draft.job.dialect == Dialect::pbspro && (option.place.empty() || !draft.has_typed_variables)) {
      throw refuse(R"(not set here; export it or give NAME=VALUE, and write a comma in a value as \,)");
    } else {  // OpenPBS does not read the script's list if the command line has one
      draft.unset_variables.push_back({"-v", name, option.place});
    }
  }
}

void add_dependencies(JobDraft& draft, const Option& option) {
  if (option.name == "--after") {
    if (option.value.empty()) throw BadValue("name a job");
    for (const std::string& id : split(option.value, ',')) add_dependency(draft, Dependency::Kind::afterany, id);
    return;
  }
  const auto parts = split(option.value, ':');
  if (parts.size() < 2) throw BadValue("write it as afterok:ID[:ID...]");
  const Dependency::Kind kind = dependency_kind(trim(parts[0]));
  for (std::size_t at = 1; at < parts.size(); ++at) add_dependency(draft, kind, parts[at]);
}

void add_excluded(JobDraft& draft, const Option& option) {
  std::vector<std::string>& excluded = draft.job.excluded;
  for (const std::string& item : split(replace_all(option.value, "+", ":"), ':')) {
    const std::string name(trim(item));
    if (name.empty()) throw BadValue("write it as exclude=CLUSTER:CLUSTER");
    if (std::ranges::count(excluded, name) == 0) excluded.push_back(name);
  }
  draft.job.attributes["exclude"] = join(excluded, ":");
  if (excluded.empty()) draft.job.attributes.erase("exclude");
}

void add_staged_files(JobDraft& draft, const Option& option) {
  const bool in = option.name == "-W stagein";
  (in ? draft.job.stage_in : draft.job.stage_out).push_back(parse_staged_file(option.value, draft.context));
  add_to_list(draft.job.attributes[in ? "stagein" : "stageout"], option.value);
}

void add_mark(JobDraft& draft, const Option& option, std::vector<std::string>& patterns) {
  constexpr std::size_t kMaxPatterns = 1000;
  if (trim(option.value).empty() || one_line(option.value) != option.value || option.value.starts_with('#')) {
    throw BadValue("write each as a line of .cjsignore, such as out.log, *.chk or data/");
  }
  if (patterns.size() >= kMaxPatterns) throw BadValue(fmt::format("a list has at most {} patterns", kMaxPatterns));
  // /x is at the top of the submit directory, as in .cjsignore, unless it starts as that directory's own path does.
  const std::filesystem::path directory = draft.context.directory + "/";
  const std::filesystem::path path = absolute_path(option.value, draft.context);
  const bool is_absolute =
      option.value.find_first_of("~$") == 0 || (option.value.starts_with('/') && option.value != "/" &&
                                                *std::next(path.begin()) == *std::next(directory.begin()));
  patterns.push_back(is_absolute ? "/" + path.lexically_relative(draft.context.directory).string() : option.value);
  if (patterns.back().starts_with("/../")) patterns.back().erase(0, 1);
  add_to_list(draft.job.attributes[option.name.substr(3)], option.value);
}

void finish_draft(JobDraft& draft) {
  JobSpec& job = draft.job;
  for (const Option& unset : draft.unset_variables) {
    if (job.variables.contains(unset.value)) continue;
    draft.submission.warnings.push_back(one_line(unset.explain("not set here, so the job does not get it")));
  }
  if (draft.max_running) {
    if (!job.array) throw Mistake("Attribute has to be set on an array job", 1, "max_run_subjobs needs -J");
    job.array->max_running = draft.max_running;
  }
  if (job.array && !job.rerunnable && job.dialect == Dialect::pbspro) {
    throw Mistake::usage(" cannot submit non-rerunable Array Job", "leave out -r n, or give the array with -t");
  }
  if (!job.array && contains(job.mail_points, "j"))
    throw Mistake("mail option 'j' can not be used without array job", 1);
  if (draft.cancel_after) {
    for (Dependency& dependency : job.dependencies) {
      if (dependency.kind == Dependency::Kind::afterany) dependency.kind = Dependency::Kind::afterok;
    }
  }
  // OpenPBS would deliver one stream over the other.
  const bool one_file = job.stdout_path == job.stderr_path && !job.stdout_path.empty();
  if (one_file && job.join == "n" && !job.stdout_path.ends_with('/') && job.stdout_path != "/dev/null") job.join = "oe";
}

}  // namespace cjs
