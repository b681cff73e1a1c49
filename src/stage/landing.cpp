#include "stage/landing.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "base/linux.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/disk.hpp"
#include "stage/identity.hpp"
#include "stage/paths.hpp"
#include "stage/replace.hpp"

namespace cjs {

std::string name_beside(const std::string& path, const std::string& job_id, int count) {
  if (count == 0) return path;
  const std::string suffix = "." + job_id + (count == 1 ? "" : fmt::format(".{}", count));
  return path_from(parent_of(path), name_of(path).substr(0, NAME_MAX - suffix.size()) + suffix);
}

bool has_same_content(const Arrival& arrival, const std::string& path, const struct stat& status) {
  std::error_code gone;
  if (S_ISLNK(arrival.remote.mode))
    return S_ISLNK(status.st_mode) && std::filesystem::read_symlink(path, gone).native() == arrival.target;
  return S_ISREG(status.st_mode) &&
         std::cmp_equal(status.st_size, std::filesystem::file_size(arrival.temporary, gone)) &&
         digest_at(path) == digest_at(arrival.temporary);
}

void give_mode_and_time(const Arrival& arrival, const std::string& path) {
  const std::array<timespec, 2> times{{{0, UTIME_NOW}, {arrival.remote.modified, arrival.remote.modified_nanoseconds}}};
  if (S_ISREG(arrival.remote.mode)) chmod(path.c_str(), arrival.remote.mode & 0777);
  utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

void Landing::unless_blocked(const std::function<void()>& work) {
  try {
    work();
  } catch (const Blocked&) {
    return;
  }
}

void Landing::fail(const std::string& path) {
  constexpr std::array kPassing{ENOSPC, EDQUOT, EIO, ESTALE, EMFILE, ENFILE, ENOMEM, EINTR, ETIMEDOUT, ENOTCONN};
  const int cause = errno;
  if (std::ranges::find(kPassing, cause) != kPassing.end()) throw_errno(path);
  throw Blocked(path + ": " + std::generic_category().message(cause), cause == ENAMETOOLONG);
}

LocalPlace Landing::aside(const std::string& path, const std::string& job_id) const {
  return {workdir_, path_from(workdir_, "outside." + (job_id.empty() ? request_.job_id : job_id)) + path};
}

LocalPlace Landing::undelivered(const std::string& path, const std::string& job_id) const {
  return {state_directory_, state_directory_ + "/undelivered/" + job_id + path};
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
  arrival.temporary = (directory == "/" ? "" : directory) + "/" + temporary_name(arrival.remote, place);
}

std::string Landing::temporary_name(const RemoteFile& file, const LocalPlace& place) const {
  return std::string(kPartialPrefix) + digest_of(request_.directory + "//" + file.path + "//" + place.path);
}

void Landing::clear_temporaries(const RemoteFile& file, const LocalPlace& place) const {
  const std::string name = temporary_name(file, place);
  for (std::string directory = place.path; directory.size() > place.base.size();) {
    directory = parent_of(directory);
    for (const char* ending : {"", ".joined", ".near", ".joined.near"})
      unlink((directory + "/" + name + ending).c_str());
  }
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
    } else {
      land_somewhere(*arrival);
    }
  }
  for (auto made = made_directories_.rbegin(); made != made_directories_.rend(); ++made) {
    if ((made->second & S_IRWXU) != S_IRWXU && !request_.interim) chmod(made->first.c_str(), made->second);
  }
  flush();
}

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

// A directory that is already here keeps its mode, unless only the job has changed that. One that cannot be made
// matters only to the files in it.
void Landing::make_directory(const Arrival& arrival) {
  try {
    open_directory(arrival.place.base, arrival.place.path);
  } catch (const Blocked&) {
    return;
  }
  struct stat status {};
  if (stat(arrival.place.path.c_str(), &status) != 0) return;
  if (status.st_mode == arrival.given_mode && (arrival.remote.mode & 0777) != ((status.st_mode & 0777) | S_IRWXU)) {
    made_directories_.emplace(arrival.place.path, 0);
  }
  const auto made = made_directories_.find(arrival.place.path);
  if (made == made_directories_.end()) return;
  made->second = (arrival.remote.mode & 0777) | (status.st_mode & S_ISGID);  // as inherited from its parent here
  chmod(made->first.c_str(), made->second | S_IRWXU);
}

bool Landing::remove(const LocalPlace& place, const struct stat& old) {
  const int directory = open_directory(place.base, parent_of(place.path));
  const std::string name = name_of(place.path);
  if (!S_ISDIR(old.st_mode) && !is_still(directory, name, old)) return false;
  if (unlinkat(directory, name.c_str(), S_ISDIR(old.st_mode) ? AT_REMOVEDIR : 0) != 0) fail(place.path);
  changed_directories_.insert(parent_of(place.path));
  if (S_ISDIR(old.st_mode)) open_path_.clear();
  return true;
}

void Landing::flush() {
  flush_to_disk({changed_directories_.begin(), changed_directories_.end()});
  changed_directories_.clear();
}

void Landing::land_somewhere(Arrival& arrival) {
  const std::string wanted = arrival.place.path;
  std::string cause;
  bool is_too_long = false;
  const auto lands_at = [&](const LocalPlace& place) {
    try {
      put(arrival, place);
    } catch (const Blocked& blocked) {
      if (cause.empty()) cause = blocked.what();
      is_too_long = blocked.is_too_long();
      return false;
    }
    arrival.is_diverted = !cause.empty();
    if (arrival.is_diverted)
      notes(arrival.job_id).push_back(arrival.note = fmt::format("{} is in {} ({})", wanted, place.path, cause));
    return true;
  };
  if (lands_at(LocalPlace(arrival.place)) ||
      (arrival.is_result && !is_within(wanted, aside("").path) && lands_at(aside(wanted))) ||
      lands_at(undelivered(wanted, owner_of(arrival)))) {
    return;
  }
  if (!is_too_long) throw Error(cause);
  arrival.failure = "its path is too long";
  arrival.fails_for_good = true;
}

void Landing::put(Arrival& arrival, const LocalPlace& place) {
  const int directory = open_directory(place.base, parent_of(place.path));
  const auto beside = [&](int count) { return name_beside(place.path, owner_of(arrival), count); };
  int count = 0;
  const bool may_replace = arrival.replaced && place.path == arrival.place.path;
  if (!may_replace || !move_in(arrival, directory, place.path, &*arrival.replaced)) {
    while (!try_name(arrival, directory, beside(count))) ++count;
  }
  changed_directories_.insert(parent_of(place.path));
  arrival.place.path = beside(count);
  if (count == 0) return;
  arrival.note = fmt::format("{} {}, so {} is {}", place.path,
                             place.replaces == LocalPlace::Replaces::nothing ? "was already there" : "has changed here",
                             request_.new_version, name_of(beside(count)));
  notes(arrival.job_id).push_back(arrival.note);
}

// False if a different file has that name.
bool Landing::try_name(Arrival& arrival, int directory, const std::string& path) {
  struct stat here {};
  if (fstatat(directory, name_of(path).c_str(), &here, AT_SYMLINK_NOFOLLOW) == 0)
    return has_same_content(arrival, path, here);
  if (errno != ENOENT) fail(path);
  return move_in(arrival, directory, path, nullptr);
}

// False if the name is no longer free, or no longer that of `old`.
bool Landing::move_in(Arrival& arrival, int directory, const std::string& path, const struct stat* old) {
  const std::string name = name_of(path);
  const auto rename_in = [&](const std::string& from) {
    if (!arrival.finished || from != arrival.temporary) give_mode_and_time(arrival, from);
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
