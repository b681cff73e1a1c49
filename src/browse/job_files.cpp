#include "browse/job_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/system.hpp"
#include "base/text.hpp"
#include "browse/scripts.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kReadBlockBytes = 4096;  // as in browse_read

using Paths = std::vector<std::string>;

// With qsub -k, the first is a link to where it is written: see cluster/direct_output.hpp.
Paths stream_paths(const JobFiles& job, const std::string& stream) {
  return {job.directory + "/" + stream + ".direct", job.directory + "/" + stream + job.stream_ending};
}

// Where the file may be on the job's cluster, the likeliest first.
Paths paths_there(const JobFiles& job, const ClusterConfig& cluster, const std::string& typed) {
  const std::string path = path_from(job.workdir, typed);
  if (path == job.outputs.out) return stream_paths(job, "stdout");
  if (path == job.outputs.err) return stream_paths(job, "stderr");
  Paths paths{path_in_job(cluster, job.directory, path)};
  // The script may write to the cluster's own file systems.
  if (typed.starts_with('/') && !is_within(path, job.workdir)) paths.push_back(path);
  return paths;
}

std::string script_with_paths(Paths words, const Paths& paths) {
  words.insert(words.end(), paths.begin(), paths.end());
  return browse_script(words);
}

FoundFiles find_in_directory(const JobFiles& job, const std::string& typed, bool recursive) {
  const Endpoint endpoint = job.endpoint();
  const std::string script =
      script_with_paths({"browse_list", recursive ? "all" : "near"}, paths_there(job, *endpoint.config, typed));
  const auto sections =
      parse_listing(output_of(endpoint.link->run(script, std::chrono::hours(1)), "cannot list " + one_line(typed)));
  if (sections[0].files.empty()) return {};
  const RemoteFile& top = sections[0].files[0];
  FoundFiles found{{{"", {top, endpoint.config->name}}}, sections.back().complete};
  if (!S_ISDIR(top.mode) || sections.size() < 2) return found;
  for (RemoteFile file : sections[1].files) {
    if (!file.path.starts_with("./")) throw Error("cannot list " + one_line(typed) + ": the list is not as asked for");
    const std::string name = file.path.substr(2);
    file.path = top.path + "/" + name;
    found.files[name] = {std::move(file), endpoint.config->name};
  }
  return found;
}

void read_there(const Endpoint& endpoint, const Paths& paths, const ReadRequest& request, FilePiece& piece) {
  const std::int64_t skipped = request.offset % kReadBlockBytes;
  const std::int64_t blocks = (skipped + request.count + kReadBlockBytes - 1) / kReadBlockBytes;
  const std::string script = script_with_paths(
      {"browse_read", std::to_string(request.offset / kReadBlockBytes), std::to_string(blocks)}, paths);
  const std::string what = "cannot read " + one_line(request.file.path) + request.stream;
  const std::string output = output_of(endpoint.link->piece(script).get(), what);
  if (output.empty()) return;
  const auto end = output.find('\n');
  piece.size = parse_integer(output.substr(0, end));
  if (end == std::string::npos || piece.size.value_or(-1) < 0)
    throw Error(what + ": " + one_line(output.substr(0, 200)));
  piece.bytes = output.substr(std::min(output.size(), end + 1 + skipped), request.count);
}

void read_here(const std::string& path, const ReadRequest& request, FilePiece& piece) {
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return;
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw_errno(path);
  if (!S_ISREG(status.st_mode) && !request.stream.empty()) return;
  if (!S_ISREG(status.st_mode)) throw Error("cannot read " + one_line(path) + ": it is not a regular file");
  piece.size = status.st_size;
  piece.bytes.resize(request.count);
  const ssize_t count = pread(file.get(), piece.bytes.data(), piece.bytes.size(), request.offset);
  if (count < 0) throw_errno(path);
  piece.bytes.resize(count);
}

void read_stream(const JobFiles& job, const ReadRequest& request, FilePiece& piece) {
  if (job.stage == JobStage::ended)
    read_here(request.stream == "stdout" ? job.outputs.out : job.outputs.err, request, piece);
  if (!piece.size && job.stage == JobStage::running)
    read_there(job.endpoint(), stream_paths(job, request.stream), request, piece);
}

void read_named(const JobFiles& job, const ReadRequest& request, FilePiece& piece) {
  const std::string path = path_from(job.workdir, request.file.path);
  // The last is of the latest run.
  const auto stayed = std::ranges::find(job.stayed.rbegin(), job.stayed.rend(), path, &StayedFile::path);
  if (stayed != job.stayed.rend()) {
    const Endpoint endpoint = job.find_endpoint(stayed->cluster);
    return read_there(endpoint, {path_from(endpoint.spool, stayed->remote)}, request, piece);
  }
  if (!job.directory.empty()) {
    const Endpoint endpoint = job.endpoint();
    read_there(endpoint, paths_there(job, *endpoint.config, request.file.path), request, piece);
  }
  // The job's version is beside a file that it could not replace.
  for (const std::string& here : {path + "." + job.name, path}) {
    if (!piece.size && job.stage == JobStage::ended) read_here(here, request, piece);
  }
}

}  // namespace

FoundFiles find_files(const JobFiles& job, const std::string& path, bool recursive) {
  if (!job.has_started) throw Error(job.name + " has not started");
  FoundFiles found = job.directory.empty() ? FoundFiles{} : find_in_directory(job, path, recursive);
  const std::string here = path_from(job.workdir, path);
  for (const StayedFile& file : job.stayed) {
    if (!is_within(file.path, here)) continue;
    found.files[path_below(here, file.path)] = {
        {.path = "./" + file.remote, .mode = file.mode, .size = file.bytes, .modified = file.modified},
        file.cluster,
        true};
  }
  if (!found.files.empty()) return found;
  if (job.stage == JobStage::ended && access(here.c_str(), F_OK) == 0)
    throw NoSuchFile(fmt::format("{} has ended, and no cluster has any of {}: it is here", job.name, one_line(here)));
  throw NoSuchFile(fmt::format("{} has no {}", job.name, one_line(here)));
}

FileList list_files(const JobFiles& job, const ListRequest& request) {
  // Files that stayed may be anywhere, and nothing else is left of a job that has no directory.
  const bool lists_all = request.file.path.empty() && job.directory.empty() && !job.stayed.empty();
  const FoundFiles found = find_files(job, lists_all ? "/" : request.file.path, request.recursive);
  FileList list{.is_complete = found.is_complete};
  for (const auto& [below, file] : found.files) {
    if (below.empty() && S_ISDIR(file.remote.mode)) continue;
    std::string name = below.empty() ? request.file.path : below;
    if (lists_all) name = is_within("/" + below, job.workdir) ? path_below(job.workdir, "/" + below) : "/" + below;
    list.files.push_back({name, file.remote.mode, file.remote.size, file.remote.modified, file.cluster});
  }
  return list;
}

FilePiece read_file_piece(const JobFiles& job, const ReadRequest& request) {
  if (!job.has_started && !request.waits) throw Error(job.name + " has not started");
  FilePiece piece{job.stage, job.stage == JobStage::running ? job.directory : ""};
  if (!job.has_started) return piece;
  try {
    request.stream.empty() ? read_named(job, request, piece) : read_stream(job, request, piece);
  } catch (const LinkError& error) {
    piece.trouble = error.what();
  }
  return piece;
}

}  // namespace cjs
