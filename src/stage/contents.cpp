#include "stage/contents.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/marks.hpp"
#include "stage/mentions.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxBeside = 10'000;
constexpr std::size_t kMaxHelperBytes = 256 << 10;
constexpr std::size_t kMaxHelpers = 50;
constexpr std::size_t kMaxNamedPaths = 60;

// Every cluster has its own.
bool is_systems(const std::string& path) {
  return std::ranges::any_of(split_words("/bin /dev /etc /lib /lib64 /nix /opt /proc /run /sbin /snap /sys /usr"),
                             [&](const std::string& top) { return is_within(path, top); });
}

bool is_here(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_directory_here(const std::string& path) {
  std::error_code absent;
  return fs::is_directory(path, absent);
}

// The directory that all of the pattern's matches are in, or the path itself if it has no wildcard.
std::string fixed_part(std::string pattern) {
  while (has_wildcard(pattern)) pattern = parent_of(pattern);
  return unescaped(pattern);
}

bool only_writes(const Mention& mention) {
  return mention.use != Mention::Use::read && mention.use != Mention::Use::unknown;
}

class ContentsFinder {
 public:
  explicit ContentsFinder(const ContentsRequest& request)
      : request_(request), job_(request.job), mentions_(mentions_of(job_)) {
    scope_ = scope_of(request.config, request.cluster, job_, request.state_directory);
    for (const auto* patterns : {&job_.marks.use, &job_.marks.read_only}) {
      for (const std::string& pattern : *patterns) {
        if (pattern.starts_with("../")) mentions_.push_back({path_from(literal_glob(job_.workdir), pattern), pattern});
      }
    }
  }

  Contents find() {
    for (const std::string& root : scope_.roots) {
      found_.tops.push_back({root, root, walk_root(request_.config, request_.cluster, job_, scope_, root, follow_)});
    }
    if (scope_.root_of(job_.workdir) == nullptr) return std::move(found_);
    for (const Mention& mention : mentions_) look_at(mention);
    for (; !links_.empty(); links_.pop_front()) bring_links_on_the_way(links_.front());
    find_stayed();
    if (request_.explains) explain();
    return std::move(found_);
  }

 private:
  bool is_copied(const std::string& path) const {
    const std::string* root = scope_.root_of(path);
    return root != nullptr ||
           std::ranges::any_of(scope_.beside.read, [&](const auto& top) { return is_within(path, top); });
  }

  // An environment or a conda installation, which the job is given in another way.
  bool is_software(const std::string& path) const {
    return !job_.software.empty() && std::ranges::any_of(job_.left_out, [&](const std::string& top) {
      return job_.aliases.contains(top) && is_within(path, top);
    });
  }

  bool holds_a_root(const std::string& path) const {
    return std::ranges::any_of(scope_.roots, [&](const std::string& root) { return is_within(root, path); });
  }

  // Empty if nothing speaks against it.
  std::string why_not(const std::string& real) const {
    if (scope_.is_private("/", real) || (!is_directory_here(real) && is_private_key(real))) {
      return "keys, and the dot files of the home directory, never leave this machine";
    }
    if (scope_.is_guarded(real)) return "the home directory is never copied whole";
    if (holds_a_root(real)) return "it holds the submit directory; an empty .cjsroot file in it has all of it copied";
    const auto allows = [&](const std::string& top) { return is_within(real, top); };
    if (job_.reach && std::ranges::none_of(job_.reach->read, allows)) return "the job that submitted this one lacks it";
    if (scope_.beside.read.size() >= kMaxBeside) return fmt::format("it names over {} paths outside", kMaxBeside);
    return access(real.c_str(), R_OK) == 0 ? "" : "it cannot be read";
  }

  // Returns why it cannot be brought, or nothing.
  std::string bring(const std::string& path, const std::string& why) {
    const std::string real = real_path(path);
    if (!is_copied(real)) {
      if (std::string cause = why_not(real); !cause.empty()) return cause;
      // Named first, so that a link back into it ends the search.
      const std::size_t before = scope_.beside.read.size();
      scope_.beside.read.push_back(real);
      try {
        Tree tree = walk_beside(request_.config, request_.cluster, job_, scope_, real, follow_);
        check_total(tree);
        std::erase_if(found_.tops, [&](const Contents::Top& top) { return is_within(top.path, real); });
        found_.tops.push_back({real, parent_of(real), std::move(tree), why});
      } catch (const StageRefused& refused) {
        scope_.beside.read.erase(scope_.beside.read.begin() + static_cast<std::ptrdiff_t>(before));
        return refused.what();
      }
    }
    if (real != path) links_.push_back(path);
    return "";
  }

  void check_total(const Tree& more) const {
    std::int64_t bytes = more.bytes;
    std::int64_t files = std::ssize(more.files);
    for (const Contents::Top& top : found_.tops) {
      bytes += top.tree.bytes;
      files += std::ssize(top.tree.files);
    }
    if (bytes <= request_.config.max_input_bytes && files <= request_.config.max_input_files) return;
    throw StageRefused(
        fmt::format("with it the job has {} in {} files, which is over max_input_bytes or max_input_files",
                    human_bytes(bytes), files));
  }

  // So that the path leads to the same file in the copy.
  void bring_links_on_the_way(const std::string& path) {
    std::string reached = "/";
    for (const std::string& level : split(path_below("/", path), '/')) {
      const std::string next = path_from(reached, level);
      std::error_code absent;
      reached = fs::is_symlink(next, absent) ? real_path(next) : next;
      if (reached == next || is_copied(next) || !brought_links_.insert(next).second) continue;
      Tree tree = walk_beside(request_.config, request_.cluster, job_, scope_, next, {});
      for (LocalFile& link : tree.files) link.target_there = fs::path(reached).lexically_relative(parent_of(next));
      found_.tops.push_back({next, parent_of(next), std::move(tree), "it leads to " + reached});
    }
  }

  // Whether the script, or a small file that it names, has the link's name in it.
  bool is_named(const std::string& link) {
    if (std::ranges::any_of(mentions_,
                            [&](const Mention& mention) { return is_within(fixed_part(mention.pattern), link); })) {
      return true;
    }
    for (std::set<std::string> read; helpers_read_ < mentions_.size() && read.size() < kMaxHelpers; ++helpers_read_) {
      const std::string path = fixed_part(mentions_[helpers_read_].pattern);
      std::error_code absent;
      if (!is_copied(path) || !read.insert(path).second || fs::file_size(path, absent) > kMaxHelperBytes) continue;
      if (access(path.c_str(), R_OK) == 0) helper_texts_ += read_file(path) + "\n";
    }
    const std::string name = name_of(link);
    return std::ranges::any_of(std::string_view("/\"'"),
                               [&](char next) { return contains(helper_texts_, name + next); });
  }

  bool follow(const LocalFile& link, const std::string& aim) {
    const bool is_absolute = link.target.starts_with('/');
    // A pipeline's code has no script, and moves on from the copy.
    if ((job_.script.empty() && job_.command.empty()) || !is_here(aim)) return false;
    const std::string real = real_path(aim);
    // An installed program needs more than its own file.
    if (is_systems(real) || (is_absolute && name_of(parent_of(link.path)) == "bin" && !is_copied(real))) return false;
    const std::string cause = is_copied(real)                      ? bring(aim, "")
                              : request_.is_made_by_job(link.path) ? "a job made the link"
                              : is_directory_here(real) && !is_named(link.path)
                                  ? "the script does not name it"
                                  : bring(aim, link.path + " leads to it");
    if (cause.empty()) return true;
    // The cluster may have a file of its own where an absolute link leads.
    if (is_absolute) return false;
    unfollowed_[link.path] = cause;
    found_.notes.push_back(fmt::format("{} leads to {}, which was not sent: {}", link.path, real, cause));
    return false;
  }

  [[noreturn]] void refuse(const Mention& mention, const std::string& cause) const {
    throw StageRefused(one_line(fmt::format(
        "{}{} cannot go with the job: {}",
        mention.line == 0 ? "" : fmt::format("{}, line {}: ", job_.name, mention.line), mention.typed, cause)));
  }

  void look_at(const Mention& mention) {
    if (mention.is_clusters || !seen_.emplace(mention.pattern, mention.use).second) return;
    const std::string fixed = fixed_part(mention.pattern);
    if (is_software(fixed)) return;
    const bool is_needed = mention.use == Mention::Use::read && mention.certain;
    for (const auto& [link, cause] : unfollowed_) {
      if (is_needed && is_within(fixed, link)) refuse(mention, cause);
    }
    if (only_writes(mention) && mention.use != Mention::Use::make_directory) make_room_for(mention);
    if (is_copied(fixed) || is_systems(fixed) || is_staged(fixed)) return;
    const std::string rest = path_below(literal_glob(fixed), mention.pattern);
    const auto is_vague = [&](const std::string& part) {
      return holds_a_root(fixed) && !part.empty() && part.find_first_not_of("*./") == std::string::npos;
    };
    // As ../$name, it could be any neighbour.
    if (is_vague(rest) && is_needed && job_.marks.use.empty())
      refuse(mention, "it could be anything in " + fixed + "; name the files with -W use=");
    if (is_vague(rest)) return;
    const std::vector<std::string> paths =
        only_writes(mention) ? std::vector<std::string>{} : paths_matching(mention.pattern);
    for (const std::string& path : paths) {
      const std::string cause =
          bring(path, mention.line == 0 ? "the job names it" : fmt::format("line {} names it", mention.line));
      // A directory above may be entered on the way to something else, and what is hidden may only be looked for.
      const bool is_passed = holds_a_root(path) || (!is_needed && scope_.is_private("/", real_path(path)));
      if (!cause.empty() && !is_passed) refuse(mention, cause);
    }
    const auto may_make_it = [&](const std::string& pattern) { return matches(pattern, fixed, true); };
    if (paths.empty() && is_needed && request_.is_eligible && rest.empty() && !mention.follows_program &&
        std::ranges::none_of(scope_.beside.write, may_make_it) && request_.stayed_below(fixed).empty()) {
      refuse(mention, "there is no " + fixed);
    }
    const bool may_write = paths.empty() || (mention.use != Mention::Use::read && !rest.empty());
    if (may_write && !is_vague(rest.substr(0, rest.find('/')))) let_it_write(mention, fixed);
  }

  bool is_staged(const std::string& path) const {
    return std::ranges::any_of(job_.stage_in, [&](const StagedFile& file) {
      const std::string target = stage_in_path(scope_, request_.cluster, job_, file).path;
      return is_within(path, target) || (!is_here(path) && is_within(target, path));
    });
  }

  void let_it_write(const Mention& mention, const std::string& fixed) {
    const std::string real = real_path(fixed);
    const std::string pattern = literal_glob(real) + mention.pattern.substr(literal_glob(fixed).size());
    const bool is_allowed =
        !job_.reach || std::ranges::count(job_.reach->write, pattern) > 0 ||
        std::ranges::any_of(job_.reach->read, [&](const auto& top) { return is_within(real, top); });
    if (!is_allowed || (holds_a_root(real) && !has_wildcard(pattern)) || scope_.is_private("/", real) ||
        scope_.beside.write.size() >= kMaxBeside) {
      return;
    }
    scope_.beside.write.push_back(pattern);
    if (real != fixed) links_.push_back(fixed);
    make_room_for(mention);
  }

  // A directory that is not sent must still be there for the script to write in.
  void make_room_for(const Mention& mention) {
    const std::string directory = real_path(fixed_part(parent_of(mention.pattern)));
    const auto is_to_be_made = [&](const StagedFile& file) {
      return file.must_be_made && is_within(directory, path_from(job_.workdir, file.job_path));
    };
    if (std::ranges::any_of(job_.stage_out, is_to_be_made)) return;
    if (is_directory_here(directory) && !scope_.is_private("/", directory) && !is_systems(directory) &&
        !used_in_place(request_.cluster, directory) && std::ranges::count(found_.directories, directory) == 0 &&
        directory != job_.workdir) {
      found_.directories.push_back(directory);
    }
  }

  void find_stayed() {
    const Marked used(job_.marks.use, job_.workdir);
    std::set<std::string> directories(scope_.roots.begin(), scope_.roots.end());
    for (const std::string& pattern : scope_.beside.write) directories.insert(fixed_part(pattern));
    directories.insert(scope_.beside.read.begin(), scope_.beside.read.end());
    for (const Mention& mention : mentions_) {
      if (!mention.is_clusters && !job_.reach && !is_copied(fixed_part(mention.pattern)) &&
          directories.size() < kMaxHelpers) {
        directories.insert(fixed_part(mention.pattern));
      }
    }
    std::set<std::string> taken;
    for (const std::string& directory : directories) {
      for (StayedFile& file : request_.stayed_below(directory)) {
        if (is_here(file.path) || !(used.covers(file.path) || is_read(file.path)) || !taken.insert(file.path).second)
          continue;
        found_.stayed.push_back(std::move(file));
      }
    }
  }

  // A word that is only a variable says nothing of which file it means, and nor does entering a directory above.
  bool is_read(const std::string& path) const {
    return std::ranges::any_of(mentions_, [&](const Mention& mention) {
      const std::string fixed = fixed_part(mention.pattern);
      const bool is_vague = holds_a_root(fixed) || is_within(job_.workdir, fixed);
      return !mention.is_clusters && (!only_writes(mention) || mention.use == Mention::Use::append) &&
             !(is_vague &&
               path_below(literal_glob(fixed), mention.pattern).find_first_not_of("*/.") == std::string::npos) &&
             matches(mention.pattern, path, true);
    });
  }

  std::string fate_of(const Mention& mention) const {
    const std::string path = fixed_part(mention.pattern);
    if (is_software(path)) return "part of its software";
    if (mention.is_clusters || is_systems(path)) return "the cluster's own";
    if (used_in_place(request_.cluster, path)) return "used in place";
    const auto stayed = std::ranges::find_if(
        found_.stayed, [&](const StayedFile& file) { return matches(mention.pattern, file.path, true); });
    if (stayed != found_.stayed.end() && !is_within(job_.workdir, path))
      return "from " + stayed->cluster + ", where it stayed";
    if (Marked(job_.marks.read_only, job_.workdir).covers(path, is_directory_here(path)))
      return "read-only, shared with other jobs";
    if (Marked(job_.marks.scratch, job_.workdir).covers(path)) return "scratch: it does not come home";
    if (Marked(job_.marks.stay, job_.workdir).covers(path)) return "it stays on the cluster";
    const std::string real = real_path(path);
    for (const Contents::Top& top : found_.tops) {
      if (is_within(real, top.path) &&
          is_ignored_or_below(top.tree.rules, path_below(top.origin, real), is_directory_here(real))) {
        return "not sent (.cjsignore); what the job writes there comes home";
      }
    }
    if (is_copied(real) && is_here(real)) return "in the copy";
    return is_copied(real) || scope_.reaches(real) || has_wildcard(mention.pattern)
               ? "comes home if the job makes it"
               : "not sent; what the job writes there comes home under outside.ID";
  }

  void explain() {
    std::set<std::string> told;
    for (const Mention& mention : mentions_) {
      const bool is_path = mention.use != Mention::Use::unknown || contains(mention.typed, "/") ||
                           (!has_wildcard(mention.pattern) && is_here(unescaped(mention.pattern)));
      if (!is_path || told.size() >= kMaxNamedPaths || !told.insert(mention.pattern).second) continue;
      found_.named_paths.push_back(fmt::format("{}{}: {}",
                                               mention.line == 0 ? "" : fmt::format("line {}, ", mention.line),
                                               mention.typed, fate_of(mention)));
    }
  }

  const ContentsRequest& request_;
  const JobSpec& job_;
  std::vector<Mention> mentions_;
  Contents found_;
  Scope& scope_ = found_.scope;
  const LinkFollower follow_ = [this](const LocalFile& link, const std::string& aim) { return follow(link, aim); };
  std::deque<std::string> links_;  // paths that lead through links
  std::set<std::string> brought_links_;
  StringMap unfollowed_;  // links that lead nowhere in the copy, with the cause
  std::set<std::pair<std::string, Mention::Use>> seen_;
  std::string helper_texts_;
  std::size_t helpers_read_ = 0;
};

}  // namespace

Contents find_contents(const ContentsRequest& request) { return ContentsFinder(request).find(); }

}  // namespace cjs
