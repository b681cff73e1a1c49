#include "cluster/direct_output.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"
#include "embedded/direct_output.hpp"
#include "job/submission.hpp"
#include "stage/landing.hpp"
#include "stage/paths.hpp"
#include "stage/replace.hpp"
#include "stage/targets.hpp"

namespace cjs {
namespace {

// The cluster's own record of the file that the job may replace, if one is there. It is asked for first, so that it
// cannot be of a later version than the one that is judged here.
std::string replaceable_output(const Endpoint& endpoint, const JobSpec& spec, const std::string& path) {
  struct stat old {};
  const bool may_be_noted = path == spec.stdout_path || path == spec.stderr_path || spec.dialect == Dialect::slurm;
  if (!may_be_noted || lstat(path.c_str(), &old) != 0) return "";
  const Reply facts = endpoint.link->quick("file_facts " + sh_quote(path));
  const bool may_go = facts.status == 0 && lstat(path.c_str(), &old) == 0 && S_ISREG(old.st_mode) &&
                      Targets(spec.targets_seen).has(path, old);
  return may_go ? std::string(trim(facts.output)) : "";
}

bool is_name_of(const std::string& path, const struct stat& file) {
  struct stat named {};
  return lstat(path.c_str(), &named) == 0 && named.st_ino == file.st_ino && named.st_dev == file.st_dev;
}

bool has_text_at(int file, std::int64_t offset, const std::string& text) {
  std::string found(text.size(), '\0');
  return offset >= 0 && pread(file, found.data(), found.size(), offset) == std::ssize(text) && found == text;
}

// Returns the path of a new file that has `prefix` and then all of `file`.
std::string copy_with_prefix(const DirectOutput& output, int file, unsigned mode, const std::string& prefix) {
  std::string path = output.hidden_path + ".joined";
  unlink(path.c_str());
  const Fd copy(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!copy || fchmod(copy.get(), mode & 0777) != 0) throw_errno(output.path);
  write_all(copy.get(), prefix, output.path);
  std::string block(std::size_t{1} << 20, '\0');
  for (off_t offset = 0;;) {
    const ssize_t count = pread(file, block.data(), block.size(), offset);
    if (count < 0) throw_errno(output.path);
    if (count == 0) break;
    write_all(copy.get(), {block.data(), static_cast<std::size_t>(count)}, output.path);
    offset += count;
  }
  if (fsync(copy.get()) != 0) throw_errno(output.path);
  return path;
}

std::string give_free_name(const std::string& from, const std::string& wanted, const std::string& job_id) {
  for (int count = 0;; ++count) {
    std::string path = name_beside(wanted, job_id, count);
    if (rename_to_free_name(from, AT_FDCWD, path)) return path;
    if (errno != EEXIST) throw_errno(path);
  }
}

}  // namespace

std::vector<DirectOutput> direct_outputs(const ClusterConfig& cluster, const JobSpec& spec, JobId id,
                                         const std::string& server, const std::string& directory) {
  const OutputPaths paths = output_paths(spec, id, server);
  std::vector<DirectOutput> outputs;
  const auto add = [&](const std::string& path, const std::string& stream) {
    if (path.empty() || !used_in_place(cluster, path)) return;
    const std::string hidden = fmt::format("{}{}.{}", kPartialPrefix, name_of(directory), stream);
    outputs.push_back({path, path_from(parent_of(path), hidden), {stream}});
  };
  if (contains(spec.keep, "o")) add(paths.out, "stdout");
  if (contains(spec.keep, "e") && (outputs.empty() || paths.err != paths.out)) add(paths.err, "stderr");
  if (paths.err == paths.out && !outputs.empty()) outputs[0].streams = {"stdout", "stderr"};
  return outputs;
}

std::string direct_output_script(const Endpoint& endpoint, const JobSpec& spec, std::vector<DirectOutput> outputs) {
  // A link may lead out of what is shared, and /dev is each machine's own.
  std::erase_if(outputs, [&](const DirectOutput& output) {
    std::error_code absent;
    const std::string parent = std::filesystem::canonical(parent_of(output.path), absent);
    return absent || !used_in_place(*endpoint.config, parent) || parent == "/dev";
  });
  if (outputs.empty()) return "";
  std::string claims;
  for (const DirectOutput& output : outputs) {
    const std::string old = replaceable_output(endpoint, spec, output.path);
    claims +=
        sh_words({"cjs_claim_output", output.path, output.hidden_path, old}) + " " + sh_words(output.streams) + "\n";
  }
  return fmt::format("{}{}cjs_claim_outputs() {{\n{}}}\n", file_facts_script(), embedded::direct_output, claims);
}

// Each is evidence without the other: a site may purge the link, and an earlier try may have dropped the hidden name.
bool was_written_directly(const Endpoint& endpoint, const std::string& directory, const DirectOutput& output) {
  return access(output.hidden_path.c_str(), F_OK) == 0 ||
         endpoint.link->quick("test -h " + sh_quote(directory + "/" + output.streams[0] + ".direct")).status == 0;
}

std::string finish_direct_output(const DirectOutput& output, const std::string& prefix, const std::string& suffix,
                                 const std::string& job_id, std::vector<std::string>& notes) {
  constexpr int kFlags = O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  Fd file(open(output.hidden_path.c_str(), O_RDWR | kFlags));
  if (!file && errno == ENOENT) {
    if (access(output.path.c_str(), F_OK) == 0) return output.path;
    notes.push_back(output.path + " was removed while the script wrote to it");
    return "";
  }
  // The script may have closed it to its owner.
  const bool can_write = file || errno != EACCES;
  struct stat status {};
  if (can_write ? !file || fstat(file.get(), &status) != 0 : lstat(output.hidden_path.c_str(), &status) != 0)
    throw_errno(output.path);
  const bool has_its_name = is_name_of(output.path, status);
  const bool was_renamed = !has_its_name && status.st_nlink > 1;

  // Text that is already there was added by a try that was cut off.
  const std::string ending = was_renamed ? prefix + suffix : suffix;
  if (can_write && !has_text_at(file.get(), status.st_size - std::ssize(ending), ending)) {
    write_all(file.get(), ending, output.path);
    if (fsync(file.get()) != 0 || fstat(file.get(), &status) != 0) throw_errno(output.path);
  }
  const bool is_copied = can_write && !was_renamed && !prefix.empty();
  const std::string whole =
      is_copied ? copy_with_prefix(output, file.get(), status.st_mode, prefix) : output.hidden_path;
  file = Fd();

  std::string landed = was_renamed ? "" : output.path;
  if (!was_renamed && (!has_its_name || (is_copied && !rename_over(whole, AT_FDCWD, output.path, status))))
    landed = give_free_name(whole, output.path, job_id);
  if (!was_renamed && landed != output.path)
    notes.push_back(fmt::format("{} has been replaced here, so the job's version is {}", output.path, name_of(landed)));
  unlink(output.hidden_path.c_str());
  return landed;
}

void remove_direct_output(const DirectOutput& output) {
  struct stat status {};
  if (lstat(output.hidden_path.c_str(), &status) == 0 && is_name_of(output.path, status)) unlink(output.path.c_str());
  unlink(output.hidden_path.c_str());
}

}  // namespace cjs
