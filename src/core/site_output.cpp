#include "core/site_output.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "core/watcher.hpp"
#include "stage/pieces.hpp"

namespace cjs {
namespace {

constexpr std::string_view kMark = "cjs: the script begins here\n";  // as wrapper.sh prints it
constexpr std::int64_t kSitePieceBytes = 1 << 20;
// A controller that has crashed can list an ended job for ever.
constexpr Seconds kLongestEpilogue = 3600;

// Up to a piece. A file that does not exist is empty.
std::string read_piece(const Reach& reach, const std::string& path, std::int64_t offset) {
  const std::int64_t start = resume_offset(offset);
  const std::string script =
      fmt::format("[ ! -e {} ] || {}", sh_quote(path), read_script(path, start, kSitePieceBytes));
  const std::string text = output_of(reach.site.link->piece(script).get(), "cannot read " + path);
  return text.substr(std::min(text.size(), static_cast<std::size_t>(offset - start)));
}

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

void bring_rest(Core& core, Station& station, const Reach& reach, const Job& job, bool error) {
  std::vector<SiteStream> streams = job.site_streams;
  SiteStream& stream = streams[error];
  while (!stream.path.empty()) {
    const std::string piece = read_piece(reach, site_output_path(job.directory, error), stream.bytes_home);
    if (piece.empty()) return;
    append_at_home(stream, replace_all(piece, kMark, ""), core.name_of(job.row.id));
    stream.bytes_home += std::ssize(piece);
    if (streams[!error].path == stream.path) streams[!error].stamp = stream.stamp;
    const Lock lock(core.mutex);
    core.edit([&](JobTable::Edit& change) {
      core.jobs.store().set_setting("epilogue " + station.key, "yes");
      change.job(job.row.id).site_streams = streams;
    });
  }
}

}  // namespace

SiteText split_site_text(const std::string& text, const std::string& own_head) {
  const auto mark = text.find(kMark);
  SiteText parts{.after = replace_all(mark == text.npos ? text : text.substr(mark), kMark, ""),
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

std::array<SiteText, 2> fetch_site_text(const Reach& reach, const std::string& directory) {
  std::array<SiteText, 2> texts;
  for (const bool error : {false, true}) {
    const std::string text = read_piece(reach, site_output_path(directory, error), 0);
    std::string own_head;
    if (contains(text, kMark)) {
      // The script's streams may be joined.
      for (const char* name : {"/stdout", "/stderr"}) own_head += read_piece(reach, directory + name, 0) + "\n";
    }
    texts.at(error) = split_site_text(text, own_head);
  }
  return texts;
}

std::string file_stamp(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return "";
  return fmt::format("{} {} {}.{}", file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

void bring_late_site_output(Core& core, Station& station, const Reach& reach, const std::vector<ListedJob>& listed) {
  std::vector<std::string> done;
  for (const std::string& line :
       split(reach.site.link->quick(in_spool({"list_site_output", reach.copies})).output, '\n')) {
    const std::string file = line.substr(0, line.find(' '));
    const std::string name = file.substr(0, file.find('.'));
    const auto token = parse_token(core.store_id, name);
    Lock lock(core.mutex);
    const auto past = token ? core.jobs.store().past_copy(name) : std::nullopt;
    if (!past || past->entry != station.key) continue;
    const auto job = core.jobs.find(token->job);
    if (job && job->directory == reach.copies + "/" + name) {
      const auto is_it = [&](const ListedJob& one) { return same_remote_job(one.id, job->remote_id); };
      if (std::ranges::any_of(listed, is_it) && past->retired > now() - kLongestEpilogue) {
        core.keep_watching(station);
        continue;
      }
      lock.unlock();
      const auto bring = [&] { bring_rest(core, station, reach, *job, file.ends_with(".err")); };
      if (line.ends_with(" full") && job->site_streams.size() == 2 && !attempt(name, bring).empty()) {
        lock.lock();
        core.keep_watching(station);
        continue;
      }
    }
    done.push_back(file);
  }
  if (done.empty()) return;
  reach.site.link->quick(fmt::format("cd {}/.site && with_payload xargs rm -f", sh_quote(reach.copies)),
                         sh_words(done));
}

}  // namespace cjs
