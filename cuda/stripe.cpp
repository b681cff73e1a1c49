#include "stripe.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <utility>

#include "crc32c.hpp"

namespace matsum {
namespace {

// GNU dd takes half the CPU time of `head -c`. That may read ahead, so nothing follows its bytes until it has answered.
const char* const write_script = R"sh(
read -r run bytes || exit 1
stripe=$name.$run.stripe.part manifest=$name.$run.manifest.part old= locked=
undo() {
  if [ -n "$old" ] && [ -e "$manifest" ]; then
    if [ -e "$old" ]; then mv -f "$old" "$name.stripe"; elif [ ! -e "$stripe" ]; then rm -f "$name.stripe"; fi
  fi
  rm -f "$stripe" "$manifest"
  [ -z "$locked" ] || rmdir "$name.lock"
}
with_lock_free() {
  tries=30
  until "$@" "$name.lock" 2>/dev/null; do
    [ $((tries -= 1)) -gt 0 ] || die "another run is storing $name; if none is, remove $name.lock"
    sleep 1
  done
}
take() { dd bs=256k iflag=count_bytes,fullblock status=none count="$1"; }
take 0 </dev/null 2>/dev/null || take() { head -c "$1"; }
step() { say "$1"; read -r word || exit 1; }

[ ! -e "$stripe" ] || die 'this is the same directory as an earlier server'
[ ! -d "$name.stripe" ] && [ ! -d "$name.manifest" ] || die "$name.stripe or $name.manifest is a directory"
with_lock_free test ! -e
trap undo EXIT
trap 'exit 1' HUP INT TERM
true >"$stripe" || exit 1
if [ "$bytes" = local ]; then
  step ready
else
  say ready
  take "$bytes" >>"$stripe" || exit 1
  [ $(($(wc -c <"$stripe"))) = "$bytes" ] || exit 1
  say received
  times
  read -r word || exit 1
fi
sync "$stripe" || exit 1
step durable

take "$word" >"$manifest" && sync "$manifest" || exit 1
step prepared

with_lock_free mkdir
locked=yes
earlier=$(sed -n '2{s/^run \([0-9a-f]\{16\}\)$/\1/p;q;}' "$name.manifest" 2>/dev/null)
old=$name.${earlier:-0000000000000000}.stripe.old
[ -e "$old" ] || [ ! -e "$name.stripe" ] || mv "$name.stripe" "$old" || exit 1
mv -f "$stripe" "$name.stripe" || exit 1
sync . 2>/dev/null
step swapped

mv -f "$manifest" "$name.manifest" || exit 1
sync . 2>/dev/null
step committed

rm -f "$name".????????????????.stripe.old
)sh";

// `times` prints the shell's own CPU time and then its children's, as "0m1.25s 0m0.50s".
double children_seconds(std::FILE* times) {
  read_line(times);
  double part[4] = {};
  std::sscanf(read_line(times).value_or("").c_str(), "%lfm%lfs %lfm%lfs", &part[0], &part[1], &part[2], &part[3]);
  return 60 * (part[0] + part[2]) + part[1] + part[3];
}

}  // namespace

Stripe::Stripe(const Manifest& manifest, std::size_t index)
    : manifest_(manifest), index_(index), server_(index, manifest.servers[index], write_script) {}

Stripe::~Stripe() {
  local_pipe_.reset();
  if (local_writer_.joinable()) local_writer_.join();
}

void Stripe::begin(const std::string& name) {
  server_.enter(name);
  server_.tell(manifest_.run + " " + (is_local() ? "local" : std::to_string(manifest_.bytes_on(index_))));
  server_.answer();
  if (!is_local()) return;
  Pipe pipe;
  local_pipe_ = std::move(pipe.writer);
  local_writer_ =
      std::thread(&Stripe::write_locally, this, std::move(pipe.reader),
                  open_file(server_.address.directory + "/" + name + "." + manifest_.run + ".stripe.part", "r+"));
}

void Stripe::write_locally(File pipe, File file) {
  std::vector<char> buffer(256 << 10);
  while (const std::size_t bytes = std::fread(buffer.data(), 1, buffer.size(), pipe.get())) {
    write_seconds_ += timed([&] {
      if (std::fwrite(buffer.data(), 1, bytes, file.get()) != bytes) local_error_ = errno;
    });
    if (local_error_ != 0) return;
  }
  write_seconds_ += timed([&] {
    if (std::ferror(pipe.get()) != 0 || std::fclose(file.release()) != 0) local_error_ = errno;
  });
}

void Stripe::end_local_writer() {
  local_pipe_.reset();
  local_writer_.join();
  errno = local_error_;
  if (local_error_ != 0) fail_errno(server_.label);
}

void Stripe::append(std::uint64_t offset, const char* data, std::size_t bytes) {
  const std::uint64_t size = manifest_.block_bytes;
  const std::size_t servers = manifest_.servers.size();
  const std::uint64_t first = offset / size;
  std::vector<iovec> pieces;
  for (std::uint64_t block = first + (index_ + servers - first % servers) % servers; block * size < offset + bytes;
       block += servers) {
    const std::uint64_t block_end = std::min((block + 1) * size, manifest_.matrix.bytes());
    const std::uint64_t from = std::max(block * size, offset);
    const std::uint64_t to = std::min(block_end, offset + bytes);
    pieces.push_back({const_cast<char*>(data + (from - offset)), to - from});
    open_block_crc_ = crc32c(pieces.back().iov_base, to - from, open_block_crc_);
    if (to == block_end) {
      put(checksums_.get(), &open_block_crc_, sizeof open_block_crc_, scratch_name);
      open_block_crc_ = 0;
    }
    // Soon enough that the bytes are still in the cache and the pipe does not run dry.
    if (pieces.size() == IOV_MAX || pieces.size() * size >= 256 << 10) send(pieces);
  }
  send(pieces);
}

void Stripe::send(std::vector<iovec>& pieces) {
  const int pipe = is_local() ? fileno(local_pipe_.get()) : server_.input();
  for (std::size_t next = 0; next < pieces.size();) {
    const ssize_t written = writev(pipe, &pieces[next], int(pieces.size() - next));
    if (written < 0) {
      if (is_local()) end_local_writer();
      server_.fail();
    }
    auto left = std::size_t(written);
    while (next < pieces.size() && left >= pieces[next].iov_len) left -= pieces[next++].iov_len;
    if (left > 0) pieces[next] = {static_cast<char*>(pieces[next].iov_base) + left, pieces[next].iov_len - left};
  }
  pieces.clear();
}

void Stripe::make_durable() {
  if (is_local()) {
    end_local_writer();
  } else {
    server_.answer();
    write_seconds_ = children_seconds(server_.output());
  }
  write_seconds_ += timed([this] { step(); });
  flush(checksums_.get(), scratch_name);
  std::rewind(checksums_.get());
}

std::uint32_t Stripe::next_checksum() {
  std::uint32_t crc = 0;
  if (std::fread(&crc, sizeof crc, 1, checksums_.get()) != 1) fail_errno("cannot read " + scratch_name);
  return crc;
}

void Stripe::send_manifest(std::FILE* text) {
  const auto bytes = std::uint64_t(ftello(text));
  server_.tell(std::to_string(bytes));
  std::vector<char> buffer(64 << 10);
  for (std::uint64_t sent = 0; sent < bytes; sent += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), bytes - sent));
    read_at(text, sent, buffer.data(), buffer.size(), scratch_name);
    server_.send(buffer.data(), buffer.size());
  }
  server_.answer();
}

void Stripe::step() {
  server_.tell("go");
  server_.answer();
}

void Stripe::swap_in() { step(); }
void Stripe::commit() { step(); }

// The result is whole by now, so a failure here is none of the run's. The next run removes what is left.
void Stripe::drop_earlier() {
  try {
    server_.tell("go");
  } catch (const Failure& failure) {
    std::fprintf(stderr, "cjs-matsum: the earlier stripe was not removed from %s\n", failure.what());
  }
}

}  // namespace matsum
