#include "stage/stayed.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"

namespace cjs {

std::vector<StayedFile> stayed_files(const CollectRequest& request, const ClusterConfig& cluster,
                                     const std::vector<RemoteFile>& files) {
  std::vector<StayedFile> stayed;
  for (const RemoteFile& file : files) {
    const std::string path = "/" + path_below("./files", file.path);
    stayed.push_back({request.job, path, cluster.name, "stayed/" + name_of(request.directory) + path, file.size,
                      file.modified, file.mode});
  }
  return stayed;
}

std::string staying_script(const Endpoint& endpoint, const std::vector<StayedFile>& files) {
  std::map<std::string, std::vector<std::string>> batches;
  std::string script;
  const auto add = [&](const std::string& directory, std::vector<std::string>& paths) {
    if (!paths.empty()) script += fmt::format("stage_stay {} {} || exit\n", sh_quote(directory), sh_words(paths));
    paths.clear();
  };
  for (const StayedFile& file : files) {
    const std::string directory = parent_of(path_from(endpoint.spool, file.remote));
    batches[directory].push_back("./files" + file.path);
    if (batches[directory].size() == kNamesPerCommand) add(directory, batches[directory]);
  }
  for (auto& [directory, paths] : batches) add(directory, paths);
  return script;
}

std::string stayed_note(const std::vector<StayedFile>& files, const std::string& job_id) {
  std::int64_t bytes = 0;
  for (const StayedFile& file : files) bytes += file.bytes;
  return fmt::format("{} ({}) stayed on {}: see cjs ls {}",
                     files.size() == 1 ? files[0].path : fmt::format("{} files", files.size()), human_bytes(bytes),
                     files[0].cluster, sh_quote(job_id));
}

void record_stayed(FileStore& store, const std::vector<StayedFile>& files) {
  if (files.empty()) return;
  store.change([&](Database& database) {
    for (const StayedFile& file : files) {
      database.run("REPLACE INTO stayed VALUES(?, ?, ?, ?, ?, ?, ?, ?)",
                   {file.path, file.remote, file.cluster, file.job.number, file.job.index, file.bytes, file.modified,
                    file.mode});
    }
  });
}

void forget_stayed(FileStore& store, const std::vector<StayedFile>& files) {
  store.change([&](Database& database) {
    for (const StayedFile& file : files)
      database.run("DELETE FROM stayed WHERE path = ? AND remote = ?", {file.path, file.remote});
  });
}

std::vector<StayedFile> stayed_below(FileStore& store, const std::string& path) {
  std::vector<StayedFile> files;
  if (!store.exists()) return files;
  const std::string top = path == "/" ? "" : path;
  store.use([&](Database& database) {
    // '0' follows '/'.
    database.run(
        "SELECT number, idx, path, cluster, remote, size, modified, mode FROM stayed WHERE path >= ? AND path < ? "
        "ORDER BY path, rowid",
        {top, top + "0"}, [&](const Row& row) {
          if (!is_within(row.text(2), path)) return;
          files.push_back({{row.integer(0), row.integer(1)},
                           row.text(2),
                           row.text(3),
                           row.text(4),
                           row.integer(5),
                           row.integer(6),
                           static_cast<unsigned>(row.integer(7))});
        });
  });
  return files;
}

std::vector<StayedFile> latest_stayed_below(FileStore& store, const std::string& path) {
  std::vector<StayedFile> latest;
  for (StayedFile& file : stayed_below(store, path)) {
    if (!latest.empty() && latest.back().path == file.path) latest.pop_back();
    latest.push_back(std::move(file));
  }
  return latest;
}

}  // namespace cjs
