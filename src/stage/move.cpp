// Every method does the same: one stream of bytes (a file, or a directory as a tar file) is written into a partial file
// beside the destination from where the last try stopped, the two ends' checksums are compared, and it is renamed.
#include "stage/move.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/attempt.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/listing.hpp"
#include "stage/paths.hpp"
#include "stage/peer.hpp"
#include "stage/scripts.hpp"
#include "stage/spool.hpp"

namespace cjs {
namespace {

constexpr int kRefusedStatus = 5;
constexpr Seconds kMethodLifetime = 600;

std::string name_for(const RemotePath& end) { return end.endpoint.config->name + ":" + end.path; }

std::string accepted_output(Reply reply, const std::string& what) {
  if (reply.status == kRefusedStatus) throw StageRefused(what + ": " + one_line(trim(reply.output)));
  return output_of(std::move(reply), what);
}

class Transfer {
 public:
  Transfer(RemotePath from, RemotePath to, const Progress& progress)
      : from_(std::move(from)),
        to_(std::move(to)),
        key_(digest_of(name_for(from_) + "//" + name_for(to_))),
        part_(path_from(parent_of(to_.path), std::string(kPartialPrefix) + digest_of(name_of(to_.path)))),
        what_("cannot copy " + name_for(from_) + " to " + name_for(to_)),
        meter_(progress) {
    for (PruneGuard* lease : {&from_lease_, &to_lease_}) lease->add({"moving/" + key_ + "*"});
    look_at_source();
    look_at_destination();
  }

  Moved run(TransferMethod method) {
    try {
      return copy(method);
    } catch (const NoRoom&) {
      remove_parts();
      throw;
    } catch (...) {
      if (meter_.is_given_up()) remove_parts();
      throw;
    }
  }

 private:
  void remove_parts() const {
    clear_up_after_pieces(to_.endpoint, "rm -rf " + sh_words({part_, part_ + ".d"}));
    if (S_ISDIR(source_.mode)) clear_up_after_pieces(from_.endpoint, "rm -f " + sh_quote(stream_));
  }

  Moved copy(TransferMethod method) {
    meter_.expect(size_);
    // A part left by an interrupted transfer may be corrupt, so a wrong checksum gets a second try from the start.
    for (int tries = 0; tries < 2; ++tries, arrived_ = 0) {
      auto original = start_sized(from_.endpoint, stage_script("stage_checksum " + sh_quote(stream_)), size_);
      const std::int64_t offset = resume_offset(arrived_);
      meter_.advance(offset);
      if (arrived_ != size_ || size_ == 0) carry(method, offset);
      const std::string copy = output_of(
          meter_.await(start_sized(to_.endpoint, stage_script("stage_checksum " + sh_quote(part_)), size_)), what_);
      if (copy == output_of(meter_.await(std::move(original)), what_)) {
        put_in_place();
        return {method, size_};
      }
      to_.endpoint.link->quick("rm -f " + sh_quote(part_));
    }
    throw StageIncomplete(what_ + ": it keeps changing, or arrives damaged");
  }

  void look_at_source() {
    const std::string script = stage_script("stage_check_source " + sh_quote(from_.path));
    const auto files = parse_listing(accepted_output(from_.endpoint.link->quick(script), what_))[0].files;
    if (files.size() != 1) throw Error(what_ + ": it cannot be listed");
    source_ = files[0];
    stream_ = source_.path;
    size_ = source_.size;
    if (!S_ISDIR(source_.mode)) return;
    stream_ = from_.endpoint.spool + "/moving/" + key_ + ".tar";
    const std::string pack = "stage_archive " + sh_words({source_.path, stream_});
    const Reply packed = run_listing(*from_.endpoint.link, pack);
    if (packed.status != 0) throw StageIncomplete(what_ + ": " + one_line(trim(packed.output.substr(0, 500))));
    const std::vector<std::string> said = split_words(packed.output);
    size_ = said.empty() ? 0 : parse_integer(said.back()).value_or(0);
  }

  // A directory that cannot be made for want of room may be made later; one that is forbidden may not.
  void look_at_destination() {
    const std::string script = stage_script("stage_prepare_destination " + sh_words({parent_of(to_.path), to_.path}));
    accepted_output(to_.endpoint.link->quick(script), what_);
    arrived_ = bytes_arrived();
    if (arrived_ > size_) to_.endpoint.link->quick("rm -f " + sh_quote(part_));
    if (arrived_ > size_) arrived_ = 0;
  }

  std::int64_t bytes_arrived() const { return std::max<std::int64_t>(size_at(to_.endpoint, part_), 0); }

  void carry(TransferMethod method, std::int64_t offset) {
    const std::string read = "stage_read " + block_words(stream_, offset);
    const std::string write = "stage_write " + block_words(part_, offset) + " ";
    if (method == TransferMethod::relay) return relay(offset);
    if (method != TransferMethod::push && method != TransferMethod::pull) {
      return supervise(to_.endpoint, write + read, offset);
    }
    const Endpoint& caller = method == TransferMethod::push ? from_.endpoint : to_.endpoint;
    const Endpoint& callee = method == TransferMethod::push ? to_.endpoint : from_.endpoint;
    const std::string script =
        leave_script(callee, key_, stage_script(method == TransferMethod::push ? write + "exec cat" : read));
    const std::string login = "exec " + peer_command(*caller.config, *callee.config, script);
    const std::string feed = "stage_feed " + block_words(stream_, offset) + " ";
    supervise(caller, (method == TransferMethod::pull ? write : feed) + login, offset);
    callee.link->quick("rm -f " + sh_quote(script));
  }

  void relay(std::int64_t offset) {
    PieceQueue reads(*from_.endpoint.link);
    PieceQueue writes(*to_.endpoint.link);
    do {
      const auto count =
          static_cast<std::int64_t>(std::min(from_.endpoint.link->piece_bytes(), to_.endpoint.link->piece_bytes()));
      reads.add(stage_script("stage_read " + block_words(stream_, offset, count)), "", [&, offset](Reply read) {
        const std::int64_t got = std::ssize(read.output);
        writes.store(part_, offset, output_of(std::move(read), what_), [&, got](Reply written) {
          output_of(std::move(written), what_);
          meter_.advance(got);
        });
      });
      offset += count;
    } while (offset < size_);
    reads.finish();
    writes.finish();
  }

  // Runs a command that ends in `exec`, follows its progress, and kills it if the transfer is stopped.
  void supervise(const Endpoint& endpoint, const std::string& command, std::int64_t offset) {
    const std::string pid = sh_quote(endpoint.spool + "/moving/" + key_ + ".pid");
    const std::string script = stage_script("stage_supervise " + pid + " " + command);
    auto reply = start_script(endpoint, script, time_limit(size_));
    try {
      while (reply.wait_for(std::chrono::milliseconds(500)) == std::future_status::timeout) {
        const std::int64_t arrived = bytes_arrived();
        meter_.advance(arrived - std::exchange(offset, arrived));
      }
    } catch (...) {
      attempt("stopping a transfer",
              [&] { endpoint.link->run(stage_script("stage_stop " + pid), std::chrono::seconds(30)); });
      throw;
    }
    output_of(reply.get(), what_);
    meter_.advance(size_ - offset);
  }

  void put_in_place() {
    if (!S_ISDIR(source_.mode)) {
      const std::string mode = fmt::format("{:o}", (source_.mode & 0777) | S_IRUSR);
      const std::string words = sh_words({part_, to_.path, touch_time(source_.modified), mode});
      output_of(to_.endpoint.link->quick(stage_script("stage_place_file " + words)), what_);
      return;
    }
    const std::string unpack = "stage_place_directory " + sh_words({part_, to_.path});
    output_of(run_listing(*to_.endpoint.link, unpack), what_);
    from_.endpoint.link->quick("rm -f " + sh_quote(stream_));
  }

  RemotePath from_;
  RemotePath to_;
  std::string key_;
  std::string part_;
  std::string what_;
  Meter meter_;
  PruneGuard from_lease_{from_.endpoint};
  PruneGuard to_lease_{to_.endpoint};
  RemoteFile source_;
  std::string stream_;
  std::int64_t size_ = 0;
  std::int64_t arrived_ = 0;
};

// Uses a file system that both clusters mount. If neither path is on it, the file goes through a temporary copy there.
std::optional<Moved> copy_over_filesystem(const RemotePath& from, const RemotePath& to, const Progress& progress) {
  const StringMap& from_mounts = from.endpoint.config->filesystems;
  const StringMap& to_mounts = to.endpoint.config->filesystems;
  if (const auto path = path_across(from_mounts, from.path, to_mounts)) {
    return Transfer({to.endpoint, *path}, to, progress).run(TransferMethod::filesystem);
  }
  if (const auto path = path_across(to_mounts, to.path, from_mounts)) {
    return Transfer(from, {from.endpoint, *path}, progress).run(TransferMethod::filesystem);
  }
  for (const auto& [name, mount] : from_mounts) {
    if (!to_mounts.contains(name)) continue;
    const std::string file = std::string(kPartialPrefix) + digest_of(name_for(from) + "//" + name_for(to));
    const RemotePath left{from.endpoint, path_from(mount, file)};
    const RemotePath found{to.endpoint, path_from(to_mounts.at(name), file)};
    if (from.endpoint.link->quick("test -w " + sh_quote(mount)).status != 0) continue;
    if (!exists_at(left.endpoint, left.path)) Transfer(from, left, progress).run(TransferMethod::filesystem);
    std::optional<Moved> moved;
    if (exists_at(found.endpoint, found.path)) moved = Transfer(found, to, progress).run(TransferMethod::filesystem);
    run_listing(*from.endpoint.link, "rm -rf " + sh_quote(left.path));
    if (moved) return moved;
  }
  return std::nullopt;
}

// Tries a push, and after a second a pull beside it, since a firewall may make the push hang.
TransferMethod probe_method(const Endpoint& from, const Endpoint& to) {
  PeerProbe push(from, to);
  if (push.has_ended(std::chrono::seconds(1)) && push.can_write()) return TransferMethod::push;
  PeerProbe pull(to, from);
  constexpr std::chrono::milliseconds kGlance(20);
  for (;;) {
    const bool pull_ended = pull.has_ended(kGlance);
    const bool push_ended = push.has_ended(kGlance);
    if (push_ended && push.can_write()) return TransferMethod::push;
    if (pull_ended && pull.can_read()) return TransferMethod::pull;
    if (push_ended && pull_ended) return TransferMethod::relay;
  }
}

}  // namespace

std::string describe(TransferMethod method) {
  constexpr std::array kWords{"already on that cluster", "through a shared file system", "pushed directly over SSH",
                              "pulled directly over SSH", "streamed through this machine"};
  return kWords.at(static_cast<std::size_t>(method));
}

std::int64_t Mover::bytes_per_second(const std::string& cluster) {
  constexpr std::int64_t kGuess = 50'000'000;
  const std::lock_guard lock(mutex_);
  return rates_.try_emplace(cluster, kGuess).first->second;
}

Moved Mover::copy(const RemotePath& from, const RemotePath& to, const Progress& progress) {
  if (from.endpoint.link == to.endpoint.link) return Transfer(from, to, progress).run(TransferMethod::none);
  const std::int64_t began = steady_milliseconds();
  const Moved moved = copy_by_best_method(from, to, progress);
  const std::int64_t elapsed_ms = steady_milliseconds() - began + 1;
  const std::lock_guard lock(mutex_);
  if (moved.bytes > kQuickBytes) rates_[from.endpoint.config->name] = moved.bytes * 1000 / elapsed_ms + 1;
  return moved;
}

Moved Mover::copy_by_best_method(const RemotePath& from, const RemotePath& to, const Progress& progress) {
  if (const auto moved = copy_over_filesystem(from, to, progress)) return *moved;
  Transfer transfer(from, to, progress);
  const std::string pair = spool_key(from.endpoint) + "//" + spool_key(to.endpoint) + "//" +
                           peer_address(*from.endpoint.config, *to.endpoint.config) + "//" +
                           peer_address(*to.endpoint.config, *from.endpoint.config);
  std::unique_lock lock(mutex_);
  KnownMethod known = methods_[pair];
  lock.unlock();
  if (known.until < now()) known = {probe_method(from.endpoint, to.endpoint), now() + kMethodLifetime};
  const auto remember = [&](const KnownMethod& method) {
    const std::lock_guard guard(mutex_);
    methods_[pair] = method;
  };
  remember(known);
  try {
    return transfer.run(known.method);
  } catch (const Error&) {
    if (known.method != TransferMethod::relay) remember({});  // the way between them may have closed
    throw;
  }
}

}  // namespace cjs
