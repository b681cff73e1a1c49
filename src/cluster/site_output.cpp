#include "cluster/site_output.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "cluster/client.hpp"
#include "stage/pieces.hpp"

namespace cjs {
namespace {

constexpr std::string_view kMark = "cjs: the script begins here\n";  // as wrapper.sh prints it
constexpr std::int64_t kBlocksInPiece = 16;

// A file that has changed since we left it is someone else's by now, so the text goes beside it.
void append_at_home(SiteStream& stream, const std::string& text, const std::string& job_id) {
  if (file_stamp(stream.path) != stream.stamp && !stream.path.ends_with(job_id + ".site")) {
    stream.path += "." + job_id + ".site";
  }
  const Fd file(open(stream.path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  if (!file && errno == ENOENT) return;  // the user has removed its directory
  if (!file) throw_errno(stream.path);
  write_all(file.get(), text, stream.path);
  if (fsync(file.get()) != 0) throw_errno(stream.path);
  stream.stamp = file_stamp(stream.path);
}

}  // namespace

engine::SiteText split_site_text(const std::string& text, const std::string& own_head) {
  const auto mark = text.find(kMark);
  engine::SiteText parts{.after = replace_all(mark == text.npos ? text : text.substr(mark), kMark, ""),
                         .bytes = std::ssize(text)};
  if (mark == text.npos) return parts;
  const std::vector<std::string> own = split(own_head, '\n');
  std::multiset<std::string> twice(own.begin(), own.end());
  for (std::size_t start = 0; start < mark;) {
    const std::size_t end = std::min(text.find('\n', start), mark);
    if (const auto found = twice.find(text.substr(start, end - start)); found != twice.end()) {
      twice.erase(found);
    } else {
      parts.before += text.substr(start, end - start) + "\n";
    }
    start = end + 1;
  }
  return parts;
}

std::string ClusterClient::read_piece(const std::string& path, std::int64_t offset) const {
  const std::string script =
      in_spool({"read_site_piece", path, std::to_string(offset / kBlockBytes), std::to_string(kBlocksInPiece)});
  const std::string text = output_of(endpoint_.link->piece(script).get(), "cannot read " + path);
  return text.substr(std::min(text.size(), static_cast<std::size_t>(offset % kBlockBytes)));
}

engine::ReadSiteOutput::Result ClusterClient::perform(const engine::ReadSiteOutput& command) const {
  engine::ReadSiteOutput::Result result;
  for (const bool error : {false, true}) {
    const std::string text = read_piece(site_output_path(command.directory, error), 0);
    std::string own_head;
    // The script's streams may be joined.
    for (const char* name : {"/stdout", "/stderr", "/stdout.direct", "/stderr.direct"})
      own_head += contains(text, kMark) ? read_piece(command.directory + name, 0) + "\n" : "";
    result.texts.at(error) = split_site_text(text, own_head);
  }
  result.cause = adapter_->cause_in(result.texts[0].after + result.texts[1].after);
  return result;
}

std::string file_stamp(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return "";
  return fmt::format("{} {} {}.{}", file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

// The files of a job whose text cannot be brought stay, for the next time.
engine::BringSiteOutput::Result ClusterClient::perform(const engine::BringSiteOutput& command) const {
  engine::BringSiteOutput::Result rests = command.rests;
  std::vector<std::string> names = command.names;
  for (engine::BringSiteOutput::Rest& rest : rests) {
    const auto bring = [&] {
      for (std::size_t i = 0; i < rest.streams.size(); ++i) {
        SiteStream& stream = rest.streams[i];
        for (std::string piece;
             !stream.path.empty() &&
             !(piece = read_piece(site_output_path(rest.directory, i == 1), stream.bytes_home)).empty();) {
          append_at_home(stream, replace_all(piece, kMark, ""), rest.job_name);
          stream.bytes_home += std::ssize(piece);
          if (rest.streams[1 - i].path == stream.path) rest.streams[1 - i].stamp = stream.stamp;
        }
      }
    };
    if (!attempt(rest.job_name, bring).empty()) std::erase(names, name_of_copy(rest.directory));
  }
  std::string files;
  for (const std::string& name : names)
    files += sh_words({name + ".out", name + ".err", name + ".out.passed", name + ".err.passed"}) + "\n";
  endpoint_.link->quick(in_spool({"remove_site_output", login_.copies}), files);
  return rests;
}

}  // namespace cjs
