#include "stage/landing.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <limits>

#include "base/linux.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"
#include "stage/replace.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kWholeFile = std::numeric_limits<std::int64_t>::max();

// Of a file from `offset`, or of a link's target. Empty if it cannot be read.
std::string digest_at(int directory, const std::string& name, bool is_link, std::int64_t offset = 0) {
  if (is_link) {
    std::array<char, PATH_MAX> target{};
    const ssize_t size = readlinkat(directory, name.c_str(), target.data(), target.size());
    return size < 0 ? "" : digest_of({target.data(), static_cast<std::size_t>(size)});
  }
  const Fd file(openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || lseek(file.get(), offset, SEEK_SET) < 0) return "";
  Digest digest;
  read_blocks(file.get(), status.st_size + 1, name, [&](std::string_view block) { digest.add(block); });
  return digest.finish();
}

std::string digest_of_arrival(const Arrival& arrival) {
  return S_ISLNK(arrival.remote.mode) ? digest_of(arrival.target) : digest_at(AT_FDCWD, arrival.temporary, false);
}

// Without setuid, setgid and sticky bits.
unsigned mode_at_home(const Arrival& arrival) { return arrival.remote.mode & (S_IFMT | 0777); }

// For many files, one sync of each file system is far quicker than one of each file.
void flush_to_disk(const std::vector<std::string>& paths) {
  constexpr std::size_t kFewFiles = 16;
  const bool few = paths.size() <= kFewFiles;
  std::set<std::string> directories;
  std::set<dev_t> devices;
  for (const std::string& path : paths) {
    if (!few && !directories.insert(parent_of(path)).second) continue;
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) continue;
    if (few ? status.st_size == 0 && S_ISREG(status.st_mode) : !devices.insert(status.st_dev).second) continue;
    if ((few ? fsync(file.get()) : sync_file_system(file.get())) != 0 && errno != EINVAL) throw_errno(path);
  }
}

}  // namespace

void append_file(const std::string& from, const std::string& to) {
  const Fd source(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source) throw_errno(from);
  Fd target(open(to.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!target) throw_errno(to);
  read_blocks(source.get(), kWholeFile, from, [&](std::string_view block) { write_all(target.get(), block, to); });
  if (close(target.release()) != 0) throw_errno(to);
}

Landing::Landing(const CollectRequest& request, std::string workdir, std::string state_directory, Manifest& manifest,
                 Targets targets)
    : request_(request),
      workdir_(std::move(workdir)),
      state_directory_(std::move(state_directory)),
      manifest_(manifest),
      targets_(std::move(targets)) {}

void Landing::fail(const std::string& path) {
  constexpr std::array kPassing{ENOSPC, EDQUOT, EIO, ESTALE, EMFILE, ENFILE, ENOMEM, EINTR, ETIMEDOUT, ENOTCONN};
  const int cause = errno;
  if (std::ranges::find(kPassing, cause) != kPassing.end()) throw_errno(path);
  throw Blocked(path + ": " + std::generic_category().message(cause), cause == ENAMETOOLONG);
}

LocalPlace Landing::aside(const std::string& path) const {
  return {workdir_, path_from(workdir_, "outside." + request_.job_id) + path};
}

LocalPlace Landing::undelivered(const std::string& path) const {
  return {state_directory_, state_directory_ + "/undelivered/" + request_.job_id + path};
}

std::string Landing::beside(const std::string& path, int count) const {
  if (count == 0) return path;
  const std::string suffix = "." + request_.job_id + (count == 1 ? "" : fmt::format(".{}", count));
  return path_from(parent_of(path), name_of(path).substr(0, NAME_MAX - suffix.size()) + suffix);
}

void Landing::prepare(Arrival& arrival) {
  const LocalPlace& place = arrival.place;
  auto [known, is_new] = temporary_directories_.try_emplace(place.base + "//" + parent_of(place.path), place.base);
  std::string& directory = known->second;
  if (is_new) {
    for (const std::string& level : split(path_below(place.base, parent_of(place.path)), '/')) {
      struct stat status {};
      if (lstat(path_from(directory, level).c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) break;
      directory = path_from(directory, level);
    }
    if (access((directory + "/.").c_str(), W_OK | X_OK) != 0) directory = state_directory_;
  }
  arrival.temporary = fmt::format("{}/{}{}", directory, kPartialPrefix,
                                  digest_of(request_.directory + "//" + arrival.remote.path + "//" + place.path));
}

// The joined file gets the time of the new part, by which a repeat knows that it has been added. A part
// that the cluster never had has no time of its own.
void Landing::append_to_earlier(Arrival& arrival) {
  std::string earlier;
  struct stat status {};
  for (int count = 0; lstat(beside(arrival.place.path, count).c_str(), &status) == 0; ++count) {
    earlier = beside(arrival.place.path, count);
  }
  if (arrival.is_home || lstat(earlier.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      targets_.has(earlier, status) || access(earlier.c_str(), R_OK) != 0) {
    return;
  }
  const auto start = status.st_size - static_cast<std::int64_t>(std::filesystem::file_size(arrival.temporary));
  const bool has_its_time = arrival.remote.stamp.empty() || has_time_of(status, arrival.remote);
  if (has_its_time && digest_at(AT_FDCWD, earlier, false, start) == digest_of_arrival(arrival)) {
    arrival.place.path = earlier;
    arrival.is_home = true;
    return;
  }
  const std::string joined = arrival.temporary + ".joined";
  unlink(joined.c_str());
  append_file(earlier, joined);
  manifest_.facts.insert(delivered_fact(earlier, status.st_mode, digest_at(AT_FDCWD, joined, false)));
  append_file(arrival.temporary, joined);
  if (rename(joined.c_str(), arrival.temporary.c_str()) != 0) throw_errno(earlier);
  arrival.place.path = earlier;
}

void Landing::land(const std::vector<Arrival*>& arrivals) {
  std::vector<std::string> temporaries;
  for (const Arrival* arrival : arrivals) {
    if (S_ISREG(arrival->remote.mode) && !arrival->is_home) temporaries.push_back(arrival->temporary);
  }
  flush_to_disk(temporaries);
  for (Arrival* arrival : arrivals) {
    if (S_ISDIR(arrival->remote.mode)) {
      make_directory(*arrival);
    } else if (arrival->is_home) {
      changed_directories_.insert(parent_of(arrival->place.path));
    } else if (!is_input_as_given(*arrival)) {
      land_somewhere(*arrival);
    }
  }
  for (auto made = made_directories_.rbegin(); made != made_directories_.rend(); ++made) {
    if ((made->second & S_IRWXU) != S_IRWXU && !request_.interim) chmod(made->first.c_str(), made->second);
  }
  flush_to_disk({changed_directories_.begin(), changed_directories_.end()});
}

// Makes what is missing below `base`. The result lasts until the next call.
int Landing::open_directory(const std::string& base, const std::string& path) {
  if (open_path_ == base + "//" + path) return open_directory_.get();
  open_path_.clear();
  Fd directory(open(base.c_str(), kOpenToSearch | O_DIRECTORY | O_CLOEXEC));
  if (!directory) fail(base);
  std::string reached = base;
  for (const std::string& level : split(path_below(base, path), '/')) {
    const int flags = kOpenToSearch | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    const std::string next = path_from(reached, level);
    Fd below(openat(directory.get(), level.c_str(), flags));
    if (!below && errno == ENOENT) {
      if (mkdirat(directory.get(), level.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail(next);
      made_directories_.emplace(next, S_IRWXU);
      changed_directories_.insert(reached);
      below = Fd(openat(directory.get(), level.c_str(), flags));
    }
    if (!below) fail(next);
    directory = std::move(below);
    reached = next;
  }
  open_directory_ = std::move(directory);
  open_path_ = base + "//" + path;
  return open_directory_.get();
}

// A directory that is already here keeps its mode. One that cannot be made matters only to the files in it.
void Landing::make_directory(const Arrival& arrival) {
  try {
    open_directory(arrival.place.base, arrival.place.path);
  } catch (const Blocked&) {
    return;
  }
  const auto made = made_directories_.find(arrival.place.path);
  struct stat status {};
  if (made == made_directories_.end() || stat(made->first.c_str(), &status) != 0) return;
  made->second = (arrival.remote.mode & 0777) | (status.st_mode & S_ISGID);  // as inherited from its parent here
  chmod(made->first.c_str(), made->second | S_IRWXU);
}

// Whether the arrival is only an unchanged input. Those are listed as changed if stage.listing was lost, and must not
// replace the local file, which may be newer.
bool Landing::is_input_as_given(const Arrival& arrival) const {
  struct stat here {};
  const std::string& path = arrival.place.path;
  const bool is_here = arrival.is_result && lstat(path.c_str(), &here) == 0;
  if (!is_here && arrival.staged_in.empty()) return false;
  const std::string digest = digest_of_arrival(arrival);
  const auto was_given = [&](const std::string& given) {
    // The job is given no setuid bit, and may read all that it is given.
    const bool has_mode_here = ((here.st_mode & (S_IFMT | 0777)) | S_IRUSR) == mode_at_home(arrival);
    return manifest_.facts.contains(seen_fact(given, mode_at_home(arrival), digest)) ||
           (has_mode_here && manifest_.facts.contains(seen_fact(given, here.st_mode, digest)));
  };
  if (!arrival.staged_in.empty() && was_given(arrival.staged_in)) return true;
  if (!is_here) return false;
  if (S_ISLNK(arrival.remote.mode)) {
    std::error_code no_link;
    const std::string target = std::filesystem::read_symlink(path, no_link);
    return was_given(path) ||
           (!no_link && target.starts_with('/') && path_from(parent_of(path), arrival.target) == target);
  }
  if (!was_given(path)) return false;
  // If the job touched it, or rewrote the same bytes, it still lands, so that the local file gets the new time.
  const bool is_untouched_here = S_ISREG(here.st_mode) && digest_at(AT_FDCWD, path, false) == digest;
  return !is_untouched_here || (here.st_mtime == arrival.remote.modified && arrival.remote.modified_nanoseconds == 0);
}

void Landing::land_somewhere(Arrival& arrival) {
  const std::string wanted = arrival.place.path;
  std::vector<LocalPlace> places{arrival.place};
  if (arrival.is_result && !is_within(wanted, aside("").path)) places.push_back(aside(wanted));
  places.push_back(undelivered(wanted));
  std::string cause;
  bool is_too_long = false;
  for (const LocalPlace& place : places) {
    try {
      put(arrival, place);
      arrival.is_diverted = !cause.empty();
      if (!cause.empty()) notes_.push_back(fmt::format("{} is in {} ({})", wanted, place.path, cause));
      return;
    } catch (const Blocked& blocked) {
      if (cause.empty()) cause = blocked.what();
      is_too_long = blocked.is_too_long();
    }
  }
  if (!is_too_long) throw Error(cause);
  arrival.failure = "its path is too long";
  arrival.fails_for_good = true;
}

void Landing::put(Arrival& arrival, const LocalPlace& place) {
  const int directory = open_directory(place.base, parent_of(place.path));
  int count = 0;
  while (!try_name(arrival, directory, beside(place.path, count),
                   count == 0 ? place.replaces : LocalPlace::Replaces::nothing)) {
    ++count;
  }
  changed_directories_.insert(parent_of(place.path));
  arrival.place.path = beside(place.path, count);
  landed_.insert(arrival.place.path);
  if (count == 0) return;
  notes_.push_back(
      fmt::format("{} {}, so {} is {}", place.path,
                  place.replaces == LocalPlace::Replaces::nothing ? "was already there" : "has changed here",
                  request_.new_version, name_of(beside(place.path, count))));
}

// False if another file has that name and must keep it.
bool Landing::try_name(Arrival& arrival, int directory, const std::string& path, LocalPlace::Replaces replaces) {
  const std::string name = name_of(path);
  const auto note_delivered = [&](unsigned mode) {
    if (request_.interim) manifest_.facts.insert(delivered_fact(path, mode, digest_of_arrival(arrival)));
  };
  using enum LocalPlace::Replaces;
  // A file that keeps changing under our hands is not ours to replace.
  constexpr int kLooks = 3;
  for (int look = 0; look < kLooks; ++look) {
    struct stat here {};
    if (fstatat(directory, name.c_str(), &here, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno != ENOENT) fail(path);
      note_delivered(mode_at_home(arrival));
      if (move_in(arrival, directory, path, nullptr)) return true;
      continue;
    }
    if (!S_ISREG(here.st_mode) && !S_ISLNK(here.st_mode)) return false;
    const std::string digest = digest_at(directory, name, S_ISLNK(here.st_mode));
    const bool is_seen = (replaces == seen || replaces == seen_or_noted) &&
                         manifest_.facts.contains(seen_fact(path, here.st_mode, digest));
    const bool is_noted = (replaces == noted || replaces == seen_or_noted) && targets_.has(path, here);
    if (manifest_.facts.contains(delivered_fact(path, here.st_mode, digest)) ||
        ((is_seen || is_noted) && !landed_.contains(path))) {
      note_delivered(mode_at_home(arrival));
      if (move_in(arrival, directory, path, &here)) return true;
      continue;
    }
    if (S_ISLNK(here.st_mode) != S_ISLNK(arrival.remote.mode) || digest != digest_of_arrival(arrival)) return false;
    note_delivered(here.st_mode);
    return true;
  }
  return false;
}

// False if the name is no longer free, or no longer that of `old`.
bool Landing::move_in(Arrival& arrival, int directory, const std::string& path, const struct stat* old) {
  const std::string name = name_of(path);
  const auto rename_in = [&](const std::string& from) {
    const std::array<timespec, 2> times{
        {{0, UTIME_NOW}, {arrival.remote.modified, arrival.remote.modified_nanoseconds}}};
    if (S_ISREG(arrival.remote.mode)) chmod(from.c_str(), mode_at_home(arrival) & 0777);
    utimensat(AT_FDCWD, from.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
    return old == nullptr ? rename_to_free_name(from, directory, name) : rename_over(from, directory, name, *old);
  };
  if (S_ISREG(arrival.remote.mode)) {
    if (rename_in(arrival.temporary)) {
      arrival.temporary.clear();
      return true;
    }
    if (errno == EEXIST) return false;
    if (errno != EXDEV) fail(path);
  }
  const std::string near = path_from(parent_of(path), name_of(arrival.temporary) + ".near");
  unlink(near.c_str());
  if (S_ISLNK(arrival.remote.mode)) {
    if (symlink(arrival.target.c_str(), near.c_str()) != 0) fail(path);
  } else {
    if (access(parent_of(path).c_str(), W_OK) != 0) fail(path);
    append_file(arrival.temporary, near);
    flush_to_disk({near});
  }
  if (rename_in(near)) return true;
  const int cause = errno;
  unlink(near.c_str());
  errno = cause;
  if (cause != EEXIST) fail(path);
  return false;
}

}  // namespace cjs
