#include "stripe/upload.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "stripe/workers.hpp"

namespace cjs::stripe {
namespace {

// GNU dd takes half the CPU time of `head -c`. That may read ahead, so nothing follows its bytes until it has answered.
const char* const write_script = R"sh(
read -r attempt way replaces || exit 1
stripe=$name.$attempt.stripe.part manifest=$name.$attempt.manifest.part old= locked= reading=exact
undo() {
  if [ -n "$old" ] && [ -e "$manifest" ]; then
    if [ -e "$old" ]; then mv -f "$old" "$name.stripe"; elif [ ! -e "$stripe" ]; then rm -f "$name.stripe"; fi
  fi
  rm -f "$stripe" "$manifest"
  [ -z "$locked" ] || rmdir "$name.lock"
}
take() { dd bs=256k iflag=count_bytes,fullblock status=none count="$1"; }
take 0 </dev/null 2>/dev/null || { reading=ahead; take() { head -c "$1"; }; }

[ ! -e "$stripe" ] || die 'this is the same directory as an earlier server'
[ ! -d "$name.stripe" ] && [ ! -d "$name.manifest" ] || die "$name.stripe or $name.manifest is a directory"
with_lock_free test ! -e
trap undo EXIT
trap 'exit 1' HUP INT TERM
true >"$stripe" || exit 1
say "$reading"
while read -r word bytes || exit 1; [ "$word" = take ]; do
  take "$bytes" >>"$stripe" || exit 1
  [ "$reading" = exact ] || say taken
done
[ $(wc -c <"$stripe") = "$bytes" ] 2>/dev/null || die "$stripe was removed or changed while it was written"
say received
times
sync "$stripe" || exit 1
step durable

take "$word" >"$manifest" && sync "$manifest" || exit 1
step prepared

with_lock_free mkdir
locked=yes
earlier=$(sed -n '2{s/^run \([0-9a-f]\{16\}\)$/\1/p;q;}' "$name.manifest" 2>/dev/null)
[ "$replaces" = any ] || [ "$replaces" = "$earlier" ] || die "$name has been stored again or removed meanwhile"
[ -e "$stripe" ] && [ -e "$manifest" ] || die "$name was removed while it was written"
if [ "$way" != keep ]; then
  old=$name.${earlier:-0000000000000000}.stripe.old
  [ -e "$old" ] || [ ! -e "$name.stripe" ] || mv "$name.stripe" "$old" || exit 1
  mv -f "$stripe" "$name.stripe" || exit 1
  sync . 2>/dev/null
fi
step swapped

mv -f "$manifest" "$name.manifest" || exit 1
sync . 2>/dev/null
step committed

[ "$way" = keep ] || rm -f "$name".????????????????.stripe.old
)sh";

// `times` prints the shell's own CPU time and then its children's, as "0m1.25s 0m0.50s".
double children_seconds(std::FILE* times) {
  read_line(times);
  double part[4] = {};
  std::sscanf(read_line(times).value_or("").c_str(), "%lfm%lfs %lfm%lfs", &part[0], &part[1], &part[2], &part[3]);
  return 60 * (part[0] + part[2]) + part[1] + part[3];
}

}  // namespace

Upload::Upload(std::size_t index, const std::string& address) : server_(index, address, write_script) {}

Upload::~Upload() {
  local_pipe_.reset();
  if (local_writer_.joinable()) local_writer_.join();
}

void Upload::begin(const Terms& terms) {
  server_.enter(terms.name);
  server_.tell(terms.attempt + (terms.keeps_stripe ? " keep " : " replace ") + terms.replaces.value_or("any"));
  reads_ahead_ = server_.answer() != "exact";
  if (!server_.address.host.empty()) return;
  File file = open_file(server_.address.directory + "/" + terms.name + "." + terms.attempt + ".stripe.part", "r+");
  Pipe pipe;
  local_pipe_ = std::move(pipe.writer);
  local_writer_ = std::thread(&Upload::write_locally, this, std::move(pipe.reader), std::move(file));
}

void Upload::write_locally(File pipe, File file) {
  // The disk starts on each stretch at once, and not all of them at the final flush.
  constexpr std::size_t stretch_bytes = 16 << 20;
  std::vector<char> buffer(256 << 10);
  std::size_t unflushed = 0;
  while (const std::size_t bytes = std::fread(buffer.data(), 1, buffer.size(), pipe.get())) {
    write_seconds_ += timed([&] {
      if (std::fwrite(buffer.data(), 1, bytes, file.get()) != bytes) local_error_ = errno;
      unflushed += bytes;
      if (unflushed < stretch_bytes) return;
      sync_file_range(fileno(file.get()), 0, 0, SYNC_FILE_RANGE_WRITE);
      unflushed = 0;
    });
    if (local_error_ != 0) return;
  }
  write_seconds_ += timed([&] {
    if (std::ferror(pipe.get()) != 0 || std::fclose(file.release()) != 0) local_error_ = errno;
  });
}

void Upload::end_local_writer() {
  local_pipe_.reset();
  local_writer_.join();
  errno = local_error_;
  if (local_error_ != 0) fail_errno(server_.label);
}

void Upload::await_announced() {
  if (std::exchange(owes_answer_, false)) server_.answer();
}

void Upload::announce(std::uint64_t bytes) {
  announced_bytes_ += bytes;
  if (local_pipe_ || bytes == 0) return;
  await_announced();
  server_.tell("take " + std::to_string(bytes));
  owes_answer_ = reads_ahead_;
}

void Upload::send(std::vector<iovec>& pieces) {
  const int pipe = local_pipe_ ? fileno(local_pipe_.get()) : server_.input();
  for (std::size_t next = 0; next < pieces.size();) {
    const ssize_t written = writev(pipe, &pieces[next], int(pieces.size() - next));
    if (written < 0) {
      if (local_pipe_) end_local_writer();
      server_.fail();
    }
    auto left = std::size_t(written);
    while (next < pieces.size() && left >= pieces[next].iov_len) left -= pieces[next++].iov_len;
    if (left > 0) pieces[next] = {static_cast<char*>(pieces[next].iov_base) + left, pieces[next].iov_len - left};
  }
  pieces.clear();
}

void Upload::make_durable() {
  if (local_pipe_) end_local_writer();
  await_announced();
  server_.tell("end " + std::to_string(announced_bytes_));
  server_.answer();
  write_seconds_ += children_seconds(server_.output());
  write_seconds_ += timed([this] { server_.answer(); });
}

void Upload::send_manifest(std::FILE* text, std::uint64_t bytes) {
  server_.tell(std::to_string(bytes));
  std::vector<char> buffer(64 << 10);
  for (std::uint64_t sent = 0; sent < bytes; sent += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), bytes - sent));
    read_at(text, sent, buffer.data(), buffer.size(), scratch_name);
    server_.send(buffer.data(), buffer.size());
  }
  server_.answer();
}

void Upload::commit(std::deque<Upload>& uploads, std::FILE* manifest) {
  const auto bytes = std::uint64_t(ftello(manifest));
  Workers each(unsigned(uploads.size()));
  each.run([&](unsigned server) {
    uploads[server].make_durable();
    uploads[server].send_manifest(manifest, bytes);
  });
  // In order, so that two runs of one name cannot each hold a lock that the other waits for.
  for (Upload& upload : uploads) upload.server_.step();
  for (auto upload = uploads.rbegin(); upload != uploads.rend(); ++upload) upload->server_.step();
  for (Upload& upload : uploads) {
    try {
      upload.server_.tell("go");
    } catch (const Failure& failure) {
      // The result is whole by now. The next run removes what is left.
      std::fprintf(stderr, "cjs: the earlier stripe was not removed from %s\n", failure.what());
    }
  }
}

}  // namespace cjs::stripe
