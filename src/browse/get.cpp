#include "browse/get.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/linux.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/fetch.hpp"
#include "stage/named_locks.hpp"
#include "stage/paths.hpp"
#include "stage/replace.hpp"

namespace cjs {
namespace {

bool is_directory_here(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent);
}

std::string destination_of(const JobFiles& job, const GetRequest& request, const FoundFile& first) {
  namespace fs = std::filesystem;
  std::string own_place = path_from(job.workdir, request.file.path);
  const bool has_ended = job.stage == JobStage::ended;
  if (has_ended && request.destination.empty() && (first.has_stayed || is_within(own_place, job.workdir))) {
    fs::create_directories(parent_of(own_place));
    return own_place;
  }
  fs::path path = fs::path(request.file.directory) / request.destination;
  if (is_directory_here(path)) path /= name_of(own_place);
  if (!is_directory_here(path.parent_path()))
    throw Error(one_line(path.parent_path().string()) + ": no such directory");
  path = fs::canonical(path.parent_path()) / path.filename();
  // There it would pass for the user's own file when the job ends, and keep the name from the finished one.
  if (!has_ended && path == own_place) path.replace_extension(".so-far" + path.extension().string());
  return path;
}

bool has_same_bytes(const std::string& one, const std::string& other) {
  std::ifstream first(one, std::ios::binary);
  std::ifstream second(other, std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return first && second && std::equal(Bytes(first), Bytes(), Bytes(second), Bytes());
}

class Getter {
 public:
  Getter(const JobFiles& job, std::string destination, bool replaces)
      : job_(job), destination_(std::move(destination)), replaces_(replaces) {}
  Getter(const Getter&) = delete;
  Getter& operator=(const Getter&) = delete;

  ~Getter() {
    for (const Arrival& arrival : arrivals_) {
      if (is_fetched_ || arrival.remote.size < kLargeFileBytes) unlink(arrival.temporary.c_str());
    }
  }

  GetNews get(const FoundFiles& found, Meter& meter) {
    // By cluster; the job's own directory has no name.
    std::map<std::string, std::vector<Arrival*>> wanted;
    for (const auto& [name, file] : found.files) {
      if (Arrival* arrival = plan(name, file.remote)) wanted[file.has_stayed ? file.cluster : ""].push_back(arrival);
    }
    for (const auto& [cluster, arrivals] : wanted) {
      const Endpoint endpoint = cluster.empty() ? job_.endpoint() : job_.find_endpoint(cluster);
      fetch_arrivals(endpoint, endpoint.spool, arrivals, meter);
    }
    is_fetched_ = true;
    flush();
    for (const Arrival& arrival : arrivals_) {
      try {
        land(arrival);
        news_.landed = destination_;
      } catch (const Error& error) {
        // All that is below a directory that cannot be made fails in the same words.
        if (news_.troubles.empty() || news_.troubles.back() != one_line(error.what()))
          news_.troubles.push_back(one_line(error.what()));
      }
    }
    flush();
    if (!found.is_complete) news_.troubles.emplace_back("some of the files cannot be listed");
    return news_;
  }

 private:
  static Error taken(const std::string& path) { return Error(path + " is already there, and differs; -f replaces it"); }

  // Null if it need not be fetched.
  Arrival* plan(const std::string& name, const RemoteFile& remote) {
    if (!S_ISREG(remote.mode) && !S_ISLNK(remote.mode) && !S_ISDIR(remote.mode)) {
      if (name.empty()) throw Error("it is neither a file nor a directory");
      return nullptr;
    }
    const std::string path = name.empty() ? destination_ : path_from(destination_, name);
    struct stat here {};
    if (!replaces_ && S_ISREG(remote.mode) && lstat(path.c_str(), &here) == 0 && S_ISREG(here.st_mode)) {
      const bool has_its_time =
          here.st_mtime == remote.modified && (remote.modified_nanoseconds == 0 || has_time_of(here, remote));
      if (here.st_size != remote.size) {
        news_.troubles.push_back(one_line(taken(path).what()));
        return nullptr;
      }
      if (has_its_time && remote.size >= kLargeFileBytes) {
        news_.landed = destination_;
        return nullptr;
      }
    }
    Arrival& arrival = arrivals_.emplace_back(Arrival{remote, {destination_, path}});
    arrival.temporary = fmt::format("{}/{}{}", parts_directory_, kPartialPrefix, digest_of(remote.path + "//" + path));
    return &arrival;
  }

  void flush() const {
    const Fd directory(open(parts_directory_.c_str(), O_RDONLY | O_CLOEXEC));
    if (directory && sync_file_system(directory.get()) != 0) throw_errno(parts_directory_);
  }

  // No link below the destination is followed: the cluster may have listed one, and files below it.
  void make_directory(const std::string& path, unsigned mode) {
    if (!is_within(path, destination_) || directories_.contains(path)) return;
    make_directory(parent_of(path), 0700);
    struct stat status {};
    if (mkdir(path.c_str(), 0700) == 0) {
      chmod(path.c_str(), (mode & 0777) | S_IRWXU);
    } else if (errno != EEXIST) {
      throw_errno(path);
    } else if ((path == destination_ ? stat : lstat)(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
      throw Error(path + " is already there, and is not a directory");
    }
    directories_.insert(path);
  }

  std::string link_target(const Arrival& arrival) const {
    const std::string mirror = job_.directory + "/files";
    const bool is_into_copy = !job_.directory.empty() && is_within(arrival.target, mirror);
    return is_into_copy ? "/" + path_below(mirror, arrival.target) : arrival.target;
  }

  void land(const Arrival& arrival) {
    const std::string& path = arrival.place.path;
    const char* part = arrival.temporary.c_str();
    if (S_ISDIR(arrival.remote.mode)) return make_directory(path, arrival.remote.mode);
    if (!arrival.failure.empty()) throw Error(fmt::format("cannot fetch {}: {}", path, arrival.failure));
    if (arrival.is_home) return;
    make_directory(parent_of(path), 0700);
    const bool is_link = S_ISLNK(arrival.remote.mode);
    if (is_link) unlink(part);
    if ((is_link ? symlink(link_target(arrival).c_str(), part) : chmod(part, arrival.remote.mode & 0777)) != 0)
      throw_errno(path);
    const std::array<timespec, 2> times{
        {{0, UTIME_NOW}, {arrival.remote.modified, arrival.remote.modified_nanoseconds}}};
    utimensat(AT_FDCWD, part, times.data(), AT_SYMLINK_NOFOLLOW);

    if (rename_to_free_name(part, AT_FDCWD, path)) return;
    struct stat here {};
    if (errno != EEXIST || lstat(path.c_str(), &here) != 0) throw_errno(path);
    if (!S_ISREG(here.st_mode) && !S_ISLNK(here.st_mode)) throw Error(path + " is already there, and is not a file");
    if (replaces_) {
      if (!rename_over(part, AT_FDCWD, path, here)) throw_errno(path);
      return;
    }
    std::error_code no_link;
    if (is_link ? std::filesystem::read_symlink(path, no_link) != link_target(arrival) : !has_same_bytes(part, path))
      throw taken(path);
  }

  const JobFiles& job_;
  const std::string destination_;
  const bool replaces_;
  const std::string parts_directory_ = is_directory_here(destination_) ? destination_ : parent_of(destination_);
  std::deque<Arrival> arrivals_;  // parents before what they hold
  bool is_fetched_ = false;
  std::set<std::string> directories_;
  GetNews news_{.is_over = true};
};

}  // namespace

GetNews get_files(const JobFiles& job, const GetRequest& request, const Progress& progress) {
  // Never destroyed: callers are served until the process ends.
  static NamedLocks& destinations = *new NamedLocks;
  const FoundFiles found = find_files(job, request.file.path, true);
  const auto& [name, first] = *found.files.begin();
  const std::string destination = destination_of(job, request, first);
  const bool is_tree = !name.empty() || S_ISDIR(first.remote.mode);
  struct stat here {};
  if (stat(destination.c_str(), &here) == 0 && !(is_tree ? S_ISDIR(here.st_mode) : S_ISREG(here.st_mode)))
    throw Error(
        fmt::format("{} is already there, and is not a {}", one_line(destination), is_tree ? "directory" : "file"));
  Meter meter(progress);
  const NamedLocks::Hold hold(destinations, {destination}, [&] { meter.advance(0); });
  return Getter(job, destination, request.replaces).get(found, meter);
}

}  // namespace cjs
