#include "stage/file_store.hpp"

#include <unistd.h>

namespace cjs {
namespace {

constexpr std::string_view kFileStoreFormat1 = R"(
  CREATE TABLE snapshots(id TEXT PRIMARY KEY, record);
  CREATE TABLE parcels(key TEXT PRIMARY KEY, name, record);
  CREATE TABLE latest(top TEXT PRIMARY KEY, snapshot, at);
  CREATE TABLE saved(name TEXT PRIMARY KEY, size, bytes);
  CREATE TABLE sums(identity INTEGER PRIMARY KEY, name, cksum, at);
  CREATE TABLE copies(id INTEGER PRIMARY KEY AUTOINCREMENT, directory UNIQUE, number, job_id, deleted_at, at);
  CREATE TABLE landed(sequence INTEGER PRIMARY KEY AUTOINCREMENT, copy, name, place, stamp, verdict, mode, size, cksum,
                      inode, mark, note);
  CREATE INDEX landed_by_copy ON landed(copy);
  CREATE INDEX landed_by_place ON landed(place);
  CREATE TABLE unfinished(first INTEGER PRIMARY KEY, last);
  CREATE TABLE additions(sequence INTEGER PRIMARY KEY, start, cksum, bytes);
  CREATE TABLE contests(sequence INTEGER PRIMARY KEY, path, at);
  CREATE TABLE aside(name UNIQUE, job_id, path, workdir, mode, size, number, at);
  CREATE INDEX aside_by_job ON aside(job_id);
  CREATE TABLE aside_total(bytes);
  INSERT INTO aside_total VALUES(0);
  CREATE TRIGGER aside_added AFTER INSERT ON aside BEGIN UPDATE aside_total SET bytes = bytes + new.size; END;
  CREATE TRIGGER aside_dropped AFTER DELETE ON aside BEGIN UPDATE aside_total SET bytes = bytes - old.size; END;
  CREATE TABLE stayed(path, remote, cluster, number, idx, size, modified, mode, UNIQUE(path, remote))
)";

}  // namespace

bool FileStore::exists() const { return access(path_.c_str(), F_OK) == 0; }

Database& FileStore::opened() {
  if (!database_) database_.emplace(path_, std::vector{kFileStoreFormat1});
  return *database_;
}

}  // namespace cjs
