// Decides where each thing that a job has made goes, and brings it there (with remote/stage_collect.sh).
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "base/text.hpp"
#include "embedded/stage_collect.hpp"
#include "stage/checksum.hpp"
#include "stage/fetch.hpp"
#include "stage/landing.hpp"
#include "stage/paths.hpp"
#include "stage/stage_out.hpp"
#include "stage/workshop.hpp"

namespace cjs {
namespace {

constexpr std::string_view kMirror = "./files";
constexpr int kGoneStatus = 4;

bool is_all_readable(const ListingSection& section) {
  return section.complete && std::ranges::none_of(section.files, [](const RemoteFile& file) {
           return S_ISREG(file.mode) && (file.mode & S_IRUSR) == 0;
         });
}

// Directories first, parents before children; then files, the last written last.
bool lands_before(const Arrival* a, const Arrival* b) {
  const auto key = [](const RemoteFile& file) {
    const bool is_file = !S_ISDIR(file.mode);
    return std::tuple(is_file, is_file ? file.modified : 0, is_file ? file.modified_nanoseconds : 0,
                      std::string_view(file.path));
  };
  return key(a->remote) < key(b->remote);
}

class Collector {
 public:
  Collector(Workshop& shop, const Site& site, const JobSpec& job, const CollectRequest& request,
            const Progress& progress)
      : shop_(shop), site_(site), job_(job), request_(request), progress_(progress) {}
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;

  // Only a large file's part is worth keeping for the next try.
  ~Collector() {
    for (const Arrival& arrival : arrivals_) {
      if (arrival.temporary.empty() || (!ended_ && arrival.remote.size >= kLargeFileBytes)) continue;
      unlink(arrival.temporary.c_str());
    }
  }

  Collected collect() {
    std::vector<ListingSection> sections = list();
    for (const RemoteFile& file : sections[0].files) {
      if (S_ISLNK(file.mode)) own_links_.insert(mirrored_path(file));
    }
    for (std::size_t index = 0; index < stage_out_count(); ++index) add_stage_out(index, sections[2 + index]);
    for (const RemoteFile& file : sections[0].files) add_result(file);
    const std::size_t files = arrivals_.size();
    // As with PBS, the output appears after all that the script wrote.
    add_output(sections[1], "./stderr", request_.stderr_path, job_.stderr_path);
    add_output(sections[1], "./stdout", request_.stdout_path, job_.stdout_path);
    bring_home(files);
    if (request_.interim) return finish();
    for (const Arrival& arrival : arrivals_) {
      if (arrival.is_diverted && !arrival.is_result) missing_.push_back(arrival.place.path);
      if (arrival.failure.empty()) continue;
      throw Error(one_line(
          fmt::format("cannot fetch {}: {}", path_from(request_.directory, arrival.remote.path), arrival.failure)));
    }
    if (!std::ranges::all_of(sections, &ListingSection::complete)) {
      throw Error("some of the files in " + request_.directory + " cannot be listed");
    }
    tidy_up();
    return finish();
  }

 private:
  std::size_t stage_out_count() const { return request_.interim ? 0 : job_.stage_out.size(); }
  static std::string mirrored_path(const RemoteFile& file) { return file.path.substr(kMirror.size()); }

  JobPath stage_out_source(std::size_t index) const {
    return stage_out_path(manifest_.scope, *site_.config, job_, job_.stage_out[index]);
  }
  std::string path_there(const JobPath& path) const {
    return path.mirrored ? path_from(request_.directory, "files" + path.path) : path.path;
  }

  std::string run_there(const std::string& script, const std::string& what) const {
    Reply reply = run_listing(*site_.link, fmt::format("{}cd {} 2>/dev/null || exit {}\n{}", embedded::stage_collect,
                                                       sh_quote(request_.directory), kGoneStatus, script));
    if (reply.status == kGoneStatus) throw StageRefused(request_.directory + " has gone from " + site_.config->name);
    return output_of(std::move(reply), what);
  }

  // The changes, the output files, and each stage-out file.
  std::vector<ListingSection> list() const {
    std::string script = "list_changes || exit 1\necho outputs//\n";
    std::string named = "./files";
    if (!request_.interim) script += "list_outputs\n";
    for (std::size_t index = 0; index < stage_out_count(); ++index) {
      const std::string path = sh_quote(path_there(stage_out_source(index)));
      script += fmt::format("list_stage_out {} {}\n", index, path);
      named += " " + path;
    }
    const std::string what = "cannot list the job's files";
    std::vector<ListingSection> sections = parse_listing(run_there(script, what));
    if (!request_.interim && !std::ranges::all_of(sections, is_all_readable)) {
      sections = parse_listing(run_there("open_up ./stdout ./stderr " + named + " 2>/dev/null\n" + script, what));
    }
    const auto is_mirrored = [](const RemoteFile& file) { return file.path.starts_with(std::string(kMirror) + "/"); };
    if (sections.size() != 2 + stage_out_count() || !std::ranges::all_of(sections[0].files, is_mirrored)) {
      throw Error(what + ": the list is not as asked for");
    }
    return sections;
  }

  // A path that the user named may go through the user's links, but not through any that the job has made.
  Place named_place(const std::string& path, Place::Replaces replaces) {
    std::string real = "/";
    std::error_code unreadable;
    for (const std::string& level : split(path_below("/", path), '/')) {
      const std::string next = path_from(real, level);
      if (own_links_.contains(next)) {
        landing_.notes().push_back(
            fmt::format("{} is in {} (the job made {} a symbolic link)", path, landing_.aside(path).path, next));
        return landing_.aside(path);
      }
      real = std::filesystem::weakly_canonical(next, unreadable);
      if (unreadable) real = next;
    }
    return {parent_of(real), real, replaces};
  }

  void add(const RemoteFile& file, Place place, bool is_result) {
    if (!S_ISREG(file.mode) && !S_ISLNK(file.mode) && !S_ISDIR(file.mode)) return;
    Arrival& arrival = arrivals_.emplace_back(Arrival{file, std::move(place), is_result});
    if (!S_ISDIR(file.mode)) landing_.prepare(arrival);
  }

  void add_result(const RemoteFile& file) {
    const std::string path = mirrored_path(file);
    const auto holds = [&](const std::string& staged) { return is_within(path, staged); };
    if (std::ranges::any_of(staged_out_, holds) || manifest_.facts.contains(fetched_fact(file.path, file.stamp)))
      return;
    const std::string* root = manifest_.scope.root_of(path);
    if (root != nullptr && !manifest_.scope.is_private(*root, path)) {
      if (path != *root) add(file, {*root, path, Place::Replaces::seen}, true);
      if (path != *root || S_ISDIR(file.mode)) return;
    }
    if (S_ISDIR(file.mode)) return;
    add(file, landing_.aside(path), true);
    landing_.notes().push_back(
        fmt::format("{} is in {} (it is not a place for this job's results)", path, landing_.aside(path).path));
  }

  void add_output(const ListingSection& outputs, const std::string& name, const std::string& path,
                  const std::string& asked) {
    const auto file = std::ranges::find(outputs.files, name, &RemoteFile::path);
    if (path.empty() || file == outputs.files.end() || !S_ISREG(file->mode)) return;
    std::error_code absent;
    if (is_within(path, "/proc") || parent_of(path) == "/dev" || parent_of(path) == "/dev/fd") {
      landing_.notes().push_back(path + " is not a file, so the output is in " + landing_.aside(path).path);
      return add(*file, landing_.aside(path), false);
    }
    if (!own_links_.contains(path) && std::filesystem::canonical(path, absent) == "/dev/null") return;
    // A name with the job's number in it may belong to an old result, since numbers start again in a new store.
    add(*file, named_place(path, path == asked ? Place::Replaces::seen_or_older : Place::Replaces::nothing), false);
  }

  void add_stage_out(std::size_t index, const ListingSection& section) {
    const StagedFile& asked = job_.stage_out[index];
    const JobPath source = stage_out_source(index);
    StagedFile store = manifest_.stage_out.size() == job_.stage_out.size() ? manifest_.stage_out[index] : asked;
    store.job_path = source.path;
    if (store.cluster == kSameCluster) store.cluster = site_.config->name;
    if (section.word != "done" && (section.files.empty() || (section.word == "same" && asked.must_be_made))) {
      landing_.notes().push_back("the script did not make " + asked.job_path);
      missing_.push_back(asked.job_path);
      return;
    }
    const bool stays = store.cluster == site_.config->name;
    if (!source.mirrored && (stays || store.cluster.empty()) && path_from("/", store.path) == source.path) {
      in_their_place_.insert(source.path);
      return;
    }
    const bool renamed = stays && source.mirrored && !store.path.starts_with('/') &&
                         (section.files.empty() || section.files[0].path == path_there(source));
    if (renamed) {
      renames_ +=
          fmt::format("stage_keep {} || exit 1\n", sh_words({path_there(source), path_from(site_.spool, store.path)}));
    } else if (section.word != "done" && !copy_out(section, store, asked)) {
      in_their_place_.insert(source.path);
      return;
    }
    marks_ += fmt::format("ln -s . stage.out.{}.done 2>/dev/null\n", index);
    if (source.mirrored) {
      staged_out_.push_back(source.path);
    } else if (section.word != "done") {
      Cksum listing;
      for (const RemoteFile& file : section.files) listing.add(file.stamp + " " + file.path + "//\n");
      to_clear_[source.path] = fmt::format("stage_clear {} {}\n", index, sh_words({source.path, listing.text()}));
    }
  }

  // False if it cannot go there, and so stays with the job's other files.
  bool copy_out(const ListingSection& section, const StagedFile& store, const StagedFile& asked) {
    const RemoteFile& top = section.files[0];
    if (!store.cluster.empty()) {
      try {
        const StagedOut staged = stage_out_remotely(shop_, site_, top, store, request_, progress_);
        landing_.notes().push_back(staged.note);
        if (!staged.is_written) in_their_place_.insert(store.job_path);
        return true;
      } catch (const StageRefused& refused) {
        landing_.notes().push_back(fmt::format("{} stays with the job's files: {}", asked.job_path, refused.what()));
        missing_.push_back(asked.job_path);
        return false;
      }
    }
    std::error_code absent;
    const bool inside =
        store.path.ends_with('/') || (!S_ISDIR(top.mode) && std::filesystem::is_directory(store.path, absent));
    Place place =
        named_place(path_from(store.path, inside ? name_of(store.job_path) : "."), Place::Replaces::seen_or_older);
    while (place.base != "/" && !std::filesystem::exists(place.base, absent)) place.base = parent_of(place.base);
    for (const RemoteFile& file : section.files) {
      if (!is_within(file.path, top.path)) throw Error("cannot list " + top.path + ": the list is not as asked for");
      add(file, {place.base, place.path + file.path.substr(top.path.size()), place.replaces}, false);
      if (S_ISLNK(file.mode)) own_links_.insert(arrivals_.back().place.path);
      if (S_ISREG(file.mode)) copied_out_.emplace_back(&arrivals_.back(), store.job_path);
    }
    return true;
  }

  // The first `files` arrivals are files; the rest are the script's output.
  void bring_home(std::size_t files) {
    std::vector<Arrival*> order;
    order.reserve(arrivals_.size());
    for (Arrival& arrival : arrivals_) order.push_back(&arrival);
    const auto outputs = order.begin() + static_cast<std::ptrdiff_t>(files);
    std::sort(order.begin(), outputs, lands_before);
    Meter meter(progress_);
    fetch_arrivals(site_, request_.directory, order, meter);
    const Claims::Hold hold(shop_.landings, {job_.workdir}, [&] { meter.advance(0); });
    if (order.end() - outputs == 2 && outputs[0]->place.path == outputs[1]->place.path && outputs[0]->failure.empty() &&
        outputs[1]->failure.empty() && !outputs[0]->is_home && !outputs[1]->is_home) {
      append_file(outputs[0]->temporary, outputs[1]->temporary);
      outputs[0]->is_home = true;
    }
    for (auto output = outputs; request_.append_output && output != order.end(); ++output) {
      if ((*output)->failure.empty()) landing_.append_to_earlier(**output);
    }
    std::erase_if(order, [](const Arrival* arrival) { return !arrival->failure.empty(); });
    const std::string mirror = request_.directory + "/files";
    for (Arrival* arrival : order) {
      if (is_within(arrival->target, mirror)) arrival->target = "/" + path_below(mirror, arrival->target);
      // In whole seconds, a stamp may stay the same through a change.
      if (request_.interim && !arrival->remote.stamp.ends_with(".000000000")) {
        manifest_.facts.insert(fetched_fact(arrival->remote.path, arrival->remote.stamp));
      }
    }
    landing_.land(order);
    ended_ = true;
  }

  // Only now that all is safe may a staged file be moved or removed.
  void tidy_up() {
    std::string script = marks_ + renames_;
    // An equal file at the destination may be the very same file.
    for (const auto& [arrival, path] : copied_out_) {
      if (!arrival->temporary.empty() || arrival->is_diverted) in_their_place_.insert(path);
    }
    for (const auto& [path, clearing] : to_clear_) {
      if (!in_their_place_.contains(path)) script += clearing;
    }
    for (const StagedFile& file : job_.stage_in) {
      const JobPath target = stage_in_path(manifest_.scope, *site_.config, job_, file);
      if (!target.mirrored) script += "stage_return " + sh_words({target.path, users_directory(target.path)}) + "\n";
    }
    if (!script.empty()) run_there(script + ":", "cannot put staged files in place");
  }

  Collected finish() {
    return {request_.interim ? format_manifest(manifest_) : request_.manifest, std::move(landing_.notes()),
            std::move(missing_)};
  }

  Workshop& shop_;
  const Site& site_;
  const JobSpec& job_;
  const CollectRequest& request_;
  const Progress& progress_;
  Manifest manifest_ = parse_manifest(request_.manifest);
  Landing landing_{request_, job_.workdir, shop_.state_directory, manifest_};
  std::deque<Arrival> arrivals_;
  bool ended_ = false;
  std::set<std::string> own_links_;
  std::vector<std::string> staged_out_;
  std::vector<std::string> missing_;
  std::set<std::string> in_their_place_;
  std::map<std::string, std::string> to_clear_;
  std::vector<std::pair<const Arrival*, std::string>> copied_out_;
  std::string marks_;
  std::string renames_;
};

}  // namespace

Collected collect_results(Workshop& shop, const Site& site, const JobSpec& job, const CollectRequest& request,
                          const Progress& progress) {
  return Collector(shop, site, job, request, progress).collect();
}

}  // namespace cjs
