#include "flow/engine/digests.hpp"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include "base/text.hpp"
#include "flow/engine/cluster_calls.hpp"
#include "stage/checksum.hpp"
#include "stage/directory_listing.hpp"
#include "stage/identity.hpp"
#include "stage/listing.hpp"
#include "stage/merge_rules.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kTickNanoseconds = 50'000'000;
// Less is read each time, since a cluster's times may be too coarse to show a change.
constexpr std::int64_t kRememberedRemoteBytes = 1 << 20;

// How long until a change would show in a time that is now this.
std::int64_t time_to_settle(const timespec& time) {
  return nanoseconds_of(time) + (time.tv_nsec == 0 ? 3'000'000'000 : kTickNanoseconds) - nanoseconds_now();
}

std::string digest_of_file(FlowStore& store, const std::string& path, const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return "special";
  const bool is_large = status.st_size >= kLargeInputBytes;
  const std::string stamp = std::to_string(is_large ? mark_of(status) : identity_of(status));
  if (std::string known = store.known_digest(path, stamp); !known.empty()) return known;
  const timespec& changed = is_large ? status.st_mtim : status.st_ctim;
  if (is_large && time_to_settle(changed) <= kTickNanoseconds)
    std::this_thread::sleep_for(std::chrono::nanoseconds(time_to_settle(changed)));
  const bool has_settled = time_to_settle(changed) <= 0;
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && (errno == EACCES || errno == ENOENT)) return "unreadable " + stamp;
  if (!file) throw_errno(path);
  Digest digest;
  read_blocks(file.get(), status.st_size + 1, path, [&](std::string_view block) { digest.add(block); });
  std::string text = digest.finish();
  if (has_settled) store.note_digest(path, stamp, text);
  return text;
}

// As remote/flow_files.sh lists a directory.
class TreeLister {
 public:
  explicit TreeLister(FlowStore& store) : store_(store) {}

  FileContent digest(const std::string& path, const struct stat& status) {
    visit(path, ".", status);
    std::ranges::sort(lines_);
    return {"d" + digest_of(join(lines_, "\n") + "\n"), bytes_};
  }

 private:
  void visit(const std::string& path, const std::string& name, const struct stat& status) {
    if (S_ISREG(status.st_mode)) bytes_ += status.st_size;
    lines_.push_back(S_ISREG(status.st_mode) ? digest_of_file(store_, path, status) + "  " + name : name);
    const std::pair identity(status.st_dev, status.st_ino);
    if (!S_ISDIR(status.st_mode) || std::ranges::count(above_, identity) > 0) return;
    above_.push_back(identity);
    for (DirectoryListing::Entry& entry : list_directory(path).entries) {
      if (is_dropping(name + "/" + entry.name)) continue;
      const std::string below = path + "/" + entry.name;
      if (struct stat target{}; S_ISLNK(entry.status.st_mode) && stat(below.c_str(), &target) == 0)
        entry.status = target;
      visit(below, name + "/" + entry.name, entry.status);
    }
    above_.pop_back();
  }

  FlowStore& store_;
  std::vector<std::string> lines_;
  std::int64_t bytes_ = 0;
  std::vector<std::pair<dev_t, ino_t>> above_;
};

}  // namespace

FileContent Digests::here(const std::string& path) const {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) return {};
    throw_errno(path);
  }
  if (S_ISDIR(status.st_mode)) return TreeLister(store_).digest(path, status);
  return {digest_of_file(store_, path, status), status.st_size};
}

FileContent Digests::of(const StagedFile& file) const {
  const StagedFile kept = keeper_of(services_, file);
  if (kept.cluster.empty()) return here(kept.path);
  const Endpoint endpoint = services_.endpoint(kept.cluster);
  const std::string path = path_from(endpoint.spool, kept.path);
  const std::string listing = run_listing(*endpoint.link, "list_named " + sh_quote(path) + " 2>/dev/null").output;
  if (listing.empty() && !exists_at(endpoint, path)) return {};
  FileContent content;
  const std::vector<ListingSection> sections = parse_listing(listing);
  for (const RemoteFile& part : sections[0].files) content.bytes += S_ISREG(part.mode) ? part.size : 0;
  const std::string name = kept.cluster + ":" + path;
  content.digest = store_.known_digest(name, digest_of(listing));
  if (!content.digest.empty()) return content;
  content.digest = digest_there(endpoint, path);
  if (content.bytes >= kRememberedRemoteBytes && kept.path.starts_with('/'))
    store_.note_digest(name, digest_of(listing), content.digest);
  return content;
}

}  // namespace cjs
