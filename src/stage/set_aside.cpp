#include "stage/set_aside.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/disk.hpp"
#include "stage/identity.hpp"
#include "stage/landing.hpp"
#include "stage/paths.hpp"
#include "stage/replace.hpp"

namespace cjs {
namespace {

// For a file that is on another file system than the state directory, and too large for that.
std::string hidden_path(const AsideFile& file) {
  return fmt::format("{}/{}undo-{}", file.workdir, kPartialPrefix, file.name);
}

bool link_as(const AsideFile& file, const std::string& kept) {
  return linkat(AT_FDCWD, file.path.c_str(), AT_FDCWD, kept.c_str(), 0) == 0;
}

void copy_as(const AsideFile& file, const std::string& kept) {
  if (S_ISLNK(file.mode)) return std::filesystem::copy_symlink(file.path, kept);
  const std::string part = kept + ".part";
  struct stat status {};
  if (stat(file.path.c_str(), &status) != 0) throw_errno(file.path);
  try {
    unlink(part.c_str());
    append_file(file.path, part);
    const std::array<timespec, 2> times{status.st_atim, status.st_mtim};
    utimensat(AT_FDCWD, part.c_str(), times.data(), 0);
    flush_to_disk({part});
    if (rename(part.c_str(), kept.c_str()) != 0) throw_errno(kept);
  } catch (const Error&) {
    unlink(part.c_str());
    throw;
  }
}

}  // namespace

AsideFile SetAside::describe(const std::string& job_id, const std::string& workdir, const std::string& path,
                             const struct stat& status) {
  return {digest_of(fmt::format("{} {} {}", job_id, mark_of(status), path)),
          job_id,
          path,
          workdir,
          status.st_mode,
          S_ISDIR(status.st_mode) ? 0 : status.st_size};
}

void SetAside::record(Database& database, const AsideFile& file, std::int64_t number) {
  database.run("INSERT OR IGNORE INTO aside VALUES(?, ?, ?, ?, ?, ?, ?, ?)",
               {file.name, file.job_id, file.path, file.workdir, file.mode, file.size, number, now()});
}

std::string SetAside::where_is(const AsideFile& file) const {
  struct stat status {};
  for (const std::string& path : {state_directory_ + "/undo/" + file.name, hidden_path(file)}) {
    if (lstat(path.c_str(), &status) == 0) return path;
  }
  return "";
}

std::vector<std::string> SetAside::keep(const AsideFile& file, bool will_be_written, std::int64_t budget) const {
  const std::string directory = state_directory_ + "/undo";
  const std::string kept = directory + "/" + file.name;
  if (S_ISDIR(file.mode)) return {directory};
  if (const std::string earlier = where_is(file); !earlier.empty()) return {parent_of(earlier)};
  mkdir(directory.c_str(), 0700);
  if (!will_be_written && link_as(file, kept)) return {directory};
  const auto hide = [&] { return !will_be_written && link_as(file, hidden_path(file)); };
  const bool is_readable = S_ISLNK(file.mode) || access(file.path.c_str(), R_OK) == 0;
  if ((file.size > budget || !is_readable) && hide()) return {file.workdir};
  if (!is_readable) return {};
  try {
    copy_as(file, kept);
  } catch (const Error&) {
    if (hide()) return {file.workdir};
    throw;
  }
  return {directory};
}

std::vector<AsideFile> SetAside::select(std::string_view rest, Database::Values values) {
  std::vector<AsideFile> files;
  store_.use([&](Database& database) {
    database.run(std::string("SELECT name, job_id, path, workdir, mode, size FROM aside ").append(rest), values,
                 [&](const Row& row) {
                   files.push_back({row.text(0), row.text(1), row.text(2), row.text(3),
                                    static_cast<unsigned>(row.integer(4)), row.integer(5)});
                 });
  });
  return files;
}

void SetAside::drop(const std::vector<AsideFile>& files) {
  if (files.empty()) return;
  for (const AsideFile& file : files) unlink(where_is(file).c_str());
  store_.change([&](Database& database) {
    for (const AsideFile& file : files) database.run("DELETE FROM aside WHERE name = ?", {file.name});
  });
}

std::int64_t SetAside::bytes() {
  return store_.use([](Database& database) { return database.integer("SELECT bytes FROM aside_total"); });
}

void SetAside::trim(std::int64_t budget, Seconds oldest, const std::string& spared_job_id) {
  if (oldest != 0) drop(select("WHERE at < ?", {oldest}));
  // Those of the last minute may be of a merge that is under way.
  const Seconds settled = budget == 0 ? INT64_MAX : now() - 60;
  while (bytes() > budget) {
    const auto files = select(
        "WHERE job_id = (SELECT job_id FROM aside WHERE job_id != ? AND (at < ? OR NOT EXISTS (SELECT 1 FROM "
        "unfinished)) "
        "ORDER BY rowid LIMIT 1)",
        {spared_job_id, settled});
    if (files.empty()) return;
    drop(files);
  }
}

std::string SetAside::bring_back(Ledger& ledger, std::int64_t number, const AsideFile& file) const {
  const std::string kept = where_is(file);
  struct stat old {};
  if (!S_ISDIR(file.mode) && lstat(kept.c_str(), &old) != 0) return "";
  const CollectRequest request{.job_id = "before." + file.job_id};
  Landing landing(request, file.workdir, state_directory_);
  Arrival arrival{.remote = {.mode = file.mode,
                             .size = file.size,
                             .modified = old.st_mtim.tv_sec,
                             .modified_nanoseconds = old.st_mtim.tv_nsec},
                  .place = {"/", file.path},
                  .temporary = kept};
  if (S_ISLNK(file.mode)) arrival.target = std::filesystem::read_symlink(kept);
  // A path that the user named may lead through links.
  if (std::error_code absent; std::filesystem::is_directory(parent_of(file.path), absent))
    arrival.place.base = parent_of(file.path);
  struct stat here {};
  std::string jobs_version;
  if (lstat(file.path.c_str(), &here) == 0) {
    if (S_ISDIR(file.mode) ? S_ISDIR(here.st_mode)
                           : has_same_content(arrival, file.path, here) && here.st_mode == file.mode)
      return "";
    const auto maker = ledger.maker_of(file.path);
    for (int count = 1; maker && maker->number == number && maker->mark == mark_of(here); ++count) {
      jobs_version = name_beside(file.path, maker->job_id, count);
      if (rename_to_free_name(file.path, AT_FDCWD, jobs_version)) break;
      if (errno != EEXIST) throw_errno(jobs_version);
    }
  }
  landing.land({&arrival});
  if (S_ISDIR(file.mode)) return "";
  if (arrival.place.path != file.path)
    return fmt::format("{} has changed since, so the earlier one is {}", file.path, arrival.place.path);
  return file.path + " is back" + (jobs_version.empty() ? "" : "; the job's version is " + name_of(jobs_version));
}

std::vector<std::string> SetAside::undo(Ledger& ledger, JobId job, const std::string& job_id) {
  std::vector<AsideFile> files =
      select("WHERE number = ? AND (? OR job_id = ?) ORDER BY path, rowid", {job.number, job.is_array(), job_id});
  std::vector<std::string> lines;
  for (const AsideFile& file : files) {
    if (std::string line = bring_back(ledger, job.number, file); !line.empty()) lines.push_back(std::move(line));
  }
  drop(files);
  return lines;
}

}  // namespace cjs
