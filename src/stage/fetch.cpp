// The size that counts is the one that cksum reports: a listing may be stale on NFS, and a file may still be growing.
#include "stage/fetch.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/scripts.hpp"

namespace cjs {
namespace {

using Arrivals = std::vector<Arrival*>;

constexpr std::size_t kNameBytesPerCommand = 60'000;

// With `is_whole` a result gets its mode and time now, while the line is at work.
void write_temporary(Arrival& arrival, std::int64_t offset, std::string_view bytes, bool is_whole = false) {
  const std::string& name = arrival.place.path;
  const int flags = O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | (offset == 0 ? O_EXCL : 0);
  Fd file(open(arrival.temporary.c_str(), flags, 0600));
  // On NFS a file gets its name by link(), so after a crash the temporary may be that file.
  if (!file && errno == EEXIST && unlink(arrival.temporary.c_str()) == 0) {
    file = Fd(open(arrival.temporary.c_str(), flags, 0600));
  }
  // A try that was cut off may have given it the mode of a read-only result.
  if (!file && errno == EACCES && chmod(arrival.temporary.c_str(), 0600) == 0)
    file = Fd(open(arrival.temporary.c_str(), flags, 0600));
  if (!file || (offset != 0 && lseek(file.get(), offset, SEEK_SET) < 0)) throw_errno(name);
  write_with_holes(file.get(), bytes, name);
  if (is_whole && arrival.is_result) {
    const std::array<timespec, 2> times{
        {{0, UTIME_NOW}, {arrival.remote.modified, arrival.remote.modified_nanoseconds}}};
    fchmod(file.get(), arrival.remote.mode & 0777);
    futimens(file.get(), times.data());
    if (fstat(file.get(), &arrival.finished.emplace()) != 0) throw_errno(name);
  }
  // The disk can work while the line does; the final sync then has little left.
  if (offset != 0) sync_file_range(file.get(), offset, std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
  if (close(file.release()) != 0) throw_errno(name);
}

SumMaker sums_of_file(const std::string& path, std::int64_t max_size, Meter& meter) {
  SumMaker sum;
  const Fd file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_size > max_size) return sum;
  read_blocks(file.get(), status.st_size, path, [&](std::string_view block) {
    sum.add(block);
    meter.advance(std::ssize(block));
  });
  return sum;
}

// The size in "CRC SIZE ...", or -1.
std::int64_t size_in_cksum(std::string_view line) {
  const std::vector<std::string> words = split_words(line.substr(0, 40));
  return words.size() < 2 ? -1 : parse_integer(words[1]).value_or(-1);
}

// A shell reads its commands a byte at a time, so the names are from the deepest directory that holds them all.
struct Batch {
  Arrivals arrivals;
  std::vector<std::string> names;
  std::string common;
};

Batch batch_of(Arrivals arrivals) {
  std::string_view common = arrivals[0]->remote.path;
  for (const Arrival* arrival : arrivals) {
    common = common.substr(0, std::ranges::mismatch(common, arrival->remote.path).in1 - common.begin());
  }
  common = common.substr(0, common.rfind('/') + 1);
  Batch batch{std::move(arrivals)};
  for (const Arrival* arrival : batch.arrivals) {
    batch.names.push_back(common.empty() ? arrival->remote.path : "./" + arrival->remote.path.substr(common.size()));
  }
  batch.common = common.empty() ? "." : common;
  return batch;
}

class Fetcher {
 public:
  Fetcher(const Endpoint& endpoint, const std::string& directory, Meter& meter)
      : endpoint_(endpoint), directory_(directory), meter_(meter), queue_(*endpoint.link) {}

  void fetch(const Arrivals& arrivals) {
    Arrivals links;
    Arrivals small;
    for (Arrival* arrival : arrivals) {
      // cksum's lines could not be told apart with such a name in them.
      const bool plain = arrival->remote.path.find_first_of("\n\r\\") == std::string::npos;
      if (S_ISLNK(arrival->remote.mode)) {
        links.push_back(arrival);
      } else if (S_ISREG(arrival->remote.mode) && arrival->is_surely_empty) {
        write_temporary(*arrival, 0, "", true);
        arrival->sums.cksum = cksum_of("");
      } else if (S_ISREG(arrival->remote.mode)) {
        (plain && arrival->remote.size < kLargeFileBytes ? small : alone_).push_back(arrival);
        meter_.expect(arrival->remote.size);
      }
    }
    in_batches(links, true, &Fetcher::fetch_links);
    in_batches(small, true, &Fetcher::fetch_together);
    queue_.finish();
    // A part left by an interrupted transfer may be corrupt, so a wrong checksum gets a second try from the start.
    for (int tries = 0; tries < 2; ++tries) in_batches(std::exchange(alone_, {}), false, &Fetcher::fetch_each);
  }

 private:
  struct Download {
    Arrival* arrival = nullptr;
    SumMaker sum;  // of what is here
  };

  // `function` is one of remote/stage_fetch.sh.
  std::string script_for(const Batch& batch, const std::string& function) const {
    return stage_script("stage_batch " + sh_words({directory_, batch.common, function}) + " " + sh_words(batch.names));
  }

  void in_batches(const Arrivals& arrivals, bool one_piece, void (Fetcher::*handle)(const Batch&)) {
    for (auto next = arrivals.begin(); next != arrivals.end();) {
      Arrivals batch;
      auto room = static_cast<std::int64_t>(endpoint_.link->piece_bytes());
      std::size_t name_bytes = 0;
      while (next != arrivals.end() && batch.size() < kNamesPerCommand && name_bytes < kNameBytesPerCommand &&
             (!one_piece || room > 0)) {
        room -= (*next)->remote.size;
        name_bytes += (*next)->remote.path.size();
        batch.push_back(*next++);
      }
      (this->*handle)(batch_of(std::move(batch)));
    }
  }

  void fetch_links(const Batch& links) {
    queue_.add(script_for(links, "stage_link_targets"), "", [batch = links.arrivals](const Reply& reply) {
      std::vector<std::string> targets = split(reply.status == 0 ? reply.output : "", '\0');
      targets.resize(batch.size());
      for (std::size_t index = 0; index < batch.size(); ++index) {
        if (targets[index].size() < 2) batch[index]->failure = "the link cannot be read";
        batch[index]->target = targets[index].substr(0, targets[index].size() - 1);
      }
    });
  }

  // Any file that is not right, for whatever reason, is fetched again alone.
  void fetch_together(const Batch& batch) {
    queue_.add(script_for(batch, "stage_small_files"), "",
               [this, batch](const Reply& reply) { unpack_batch(batch, reply.output); });
  }

  // `output` is a line from cksum for each file, an empty line, and then their contents.
  void unpack_batch(const Batch& batch, std::string_view output) {
    std::string_view sums = output;
    const auto gap = sums.find("\n\n");
    std::string_view contents = gap == std::string_view::npos ? "" : sums.substr(gap + 2);
    for (std::size_t index = 0; index < batch.names.size(); ++index) {
      Arrival* arrival = batch.arrivals[index];
      const std::string_view line = sums.substr(0, sums.find('\n'));
      const std::string_view content = contents.substr(0, std::max<std::int64_t>(size_in_cksum(line), 0));
      const std::string name = " " + batch.names[index];
      if (line.ends_with(name)) {
        sums.remove_prefix(std::min(sums.size(), line.size() + 1));
        contents.remove_prefix(content.size());
      }
      if (line == cksum_of(content) + name) {
        write_temporary(*arrival, 0, content, true);
        arrival->fetched_bytes = std::ssize(content);
        arrival->sums.cksum = line.substr(0, line.size() - name.size());
        meter_.advance(arrival->remote.size);
      } else {
        alone_.push_back(arrival);
      }
    }
  }

  void fetch_each(const Batch& files) {
    const Arrivals& batch = files.arrivals;
    std::int64_t bytes = 0;
    for (const Arrival* arrival : batch) bytes += arrival->remote.size;
    auto summing = start_sized(endpoint_, script_for(files, "stage_checksums"), bytes);
    std::vector<Download> downloads;
    downloads.reserve(batch.size());
    for (Arrival* arrival : batch) {
      downloads.push_back(resume(*arrival));
      if (!arrival->is_home) extend(downloads.back(), arrival->remote.size);
    }
    queue_.finish();
    const Reply summed = meter_.await(std::move(summing));
    std::vector<std::string> sums = split(summed.status == 0 ? summed.output : "", '\n');
    sums.resize(batch.size());
    for (std::size_t index = 0; index < batch.size(); ++index) {
      if (!batch[index]->is_home) extend(downloads[index], size_in_cksum(sums[index]));
    }
    queue_.finish();
    for (std::size_t index = 0; index < batch.size(); ++index) {
      Arrival& arrival = *batch[index];
      arrival.failure.clear();
      arrival.fetched_bytes = downloads[index].sum.size();
      arrival.sums = downloads[index].sum.finish();
      if (sums[index] == arrival.sums.cksum) continue;
      arrival.failure = sums[index].empty() ? "it cannot be read there" : "it keeps changing, or arrives damaged";
      arrival.is_home = false;
      unlink(arrival.temporary.c_str());
      alone_.push_back(&arrival);
    }
  }

  Download resume(Arrival& arrival) {
    struct stat here {};
    // With another name it is no part, but a file that has landed or been set aside.
    if (lstat(arrival.temporary.c_str(), &here) == 0 && here.st_nlink > 1) unlink(arrival.temporary.c_str());
    // Not a result: the ledger knows of those, and an equal file may be another job's.
    arrival.is_home = !arrival.is_result && arrival.failure.empty() && arrival.prefix.empty() &&
                      arrival.suffix.empty() && arrival.remote.size >= kLargeFileBytes &&
                      lstat(arrival.place.path.c_str(), &here) == 0 && S_ISREG(here.st_mode) &&
                      here.st_size == arrival.remote.size && has_time_of(here, arrival.remote) &&
                      here.st_mtim.tv_nsec != 0 && (here.st_mode & 0777) == (arrival.remote.mode & 0777);
    Download download{
        &arrival, sums_of_file(arrival.is_home ? arrival.place.path : arrival.temporary, arrival.remote.size, meter_)};
    if (download.sum.size() == 0) write_temporary(arrival, 0, "");
    return download;
  }

  void extend(Download& download, std::int64_t size) {
    if (download.sum.size() >= size) return;
    for (std::int64_t offset = resume_offset(download.sum.size()); offset < size;) {
      const std::int64_t count = std::min(static_cast<std::int64_t>(endpoint_.link->piece_bytes()), size - offset);
      const auto store = [this, &download, offset, count](const Reply& reply) {
        const std::int64_t known = download.sum.size() - offset;
        if (known < 0 || known >= std::ssize(reply.output)) return;
        const std::string_view bytes = std::string_view(reply.output).substr(known, count - known);
        write_temporary(*download.arrival, download.sum.size(), bytes);
        download.sum.add(bytes);
        meter_.advance(std::ssize(bytes));
      };
      const std::string blocks = block_words(download.arrival->remote.path, offset, count);
      queue_.add(stage_script("stage_read_in " + sh_quote(directory_) + " " + blocks), "", store);
      offset += count;
    }
  }

  const Endpoint& endpoint_;
  std::string directory_;
  Meter& meter_;
  PieceQueue queue_;
  Arrivals alone_;
};

}  // namespace

void fetch_arrivals(const Endpoint& endpoint, const std::string& directory, const std::vector<Arrival*>& arrivals,
                    Meter& meter) {
  Fetcher(endpoint, directory, meter).fetch(arrivals);
}

}  // namespace cjs
