#include "stage/outputs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "stage/disk.hpp"

namespace cjs {
namespace {

void add_suffix(const Arrival& output) {
  const bool is_new = output.remote.stamp.empty();
  if (!is_new && output.suffix.empty()) return;
  if (is_new) unlink(output.temporary.c_str());
  chmod(output.temporary.c_str(), 0600);
  Fd file(open(output.temporary.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file) throw_errno(output.place.path);
  write_all(file.get(), output.suffix, output.place.path);
  if (close(file.release()) != 0) throw_errno(output.place.path);
}

void add_prefix(const Arrival& output) {
  if (output.prefix.empty()) return;
  const std::string joined = output.temporary + ".joined";
  write_file(joined, output.prefix);
  append_file(output.temporary, joined);
  if (rename(joined.c_str(), output.temporary.c_str()) != 0) throw_errno(output.place.path);
}

}  // namespace

RemoteFile absent_output(const std::string& name, const JobSpec& job) {
  return {.path = name, .mode = S_IFREG | (0666U & ~static_cast<unsigned>(job.umask.value_or(077))), .modified = now()};
}

void complete_outputs(Arrival* out, Arrival* err, Landing* rerun, const Targets& targets) {
  const auto is_ready = [](const Arrival* output) {
    return output != nullptr && output->failure.empty() && !output->is_home;
  };
  for (const Arrival* output : {out, err}) {
    if (!is_ready(output)) continue;
    add_suffix(*output);
    add_prefix(*output);
  }
  if (is_ready(out) && is_ready(err) && out->place.path == err->place.path) {
    append_file(err->temporary, out->temporary);
    err->is_home = true;
  }
  for (Arrival* output : {out, err}) {
    if (rerun != nullptr && is_ready(output)) rerun->append_to_earlier(*output, targets);
  }
}

}  // namespace cjs
