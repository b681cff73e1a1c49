// cjs ls, tail and get.
#include <fmt/format.h>
#include <sys/stat.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <thread>

#include "base/table.hpp"
#include "base/text.hpp"
#include "browse/client/follower.hpp"
#include "cli/cjs/command.hpp"
#include "client/client.hpp"
#include "client/progress.hpp"

namespace cjs {
namespace {

struct BrowseOptions {
  std::string job;
  std::string path;
  std::string destination;
  std::string lines;
  bool recursive = false;
  bool json = false;
  bool follow = false;
  bool force = false;

  PathOfJob file() const { return {ask_core<JobId>("resolve", job), path, std::filesystem::current_path()}; }
};

void list_job_files(const BrowseOptions& options) {
  const auto found = ask_core<FileList>("list-files", ListRequest{options.file(), options.recursive});
  using enum Column::Type;
  Table table{{{"cluster"}, {"bytes", number}, {"modified", time}, {"name"}, {"type", text, true}}};
  for (const ListedFile& file : found.files) {
    const char* type = S_ISDIR(file.mode)   ? "directory"
                       : S_ISLNK(file.mode) ? "link"
                       : S_ISREG(file.mode) ? "file"
                                            : "other";
    const char* mark = options.json ? "" : S_ISDIR(file.mode) ? "/" : S_ISLNK(file.mode) ? "@" : "";
    table.rows.push_back(
        {file.cluster, std::to_string(file.bytes), std::to_string(file.modified), file.name + mark, type});
  }
  print({options.json ? table_json(table) : table_text(table)});
  if (!found.is_complete) throw Error("some of the files cannot be listed");
}

void get_job_files(const BrowseOptions& options) {
  const GetRequest request{options.file(), options.destination, options.force};
  Connection core = call_core("get-files");
  core.send(request);
  ProgressLine line;
  GetNews news;
  while (!(news = core.receive<GetNews>()).is_over)
    line.update([&] { return "fetching " + options.path + ": " + share_done(news.done_bytes, news.total_bytes); });
  line.erase();
  Printout report{news.landed.empty() ? "" : news.landed + "\n"};
  for (const std::string& trouble : news.troubles) report.err += "cjs: " + trouble + "\n";
  print(report);
  if (!news.troubles.empty()) throw CLI::RuntimeError(1);
}

// It asks anew for each piece, so it holds nothing in the core, and outlasts the core and the link.
class Tail {
 public:
  explicit Tail(const BrowseOptions& options) : options_(options) {
    if (options.path.empty()) {
      add_source("stdout", &Printout::out, options.lines);
      add_source("stderr", &Printout::err, options.lines);
    } else {
      add_source("", &Printout::out, options.lines.empty() ? "10" : options.lines);
    }
  }

  void run() {
    while (true) {
      bool has_more = false;
      bool has_ended = true;
      for (Source& source : sources_) {
        has_more = show_news(source) || has_more;
        has_ended = has_ended && stage_ == JobStage::ended;
      }
      if (has_more) continue;
      if (!options_.follow || has_ended) break;
      progress_.update([&] { return stage_ == JobStage::waiting ? transfers_of({options_.job}) : ""; });
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
    }
    if (!was_found_ && !options_.path.empty())
      throw Error(fmt::format("job {} has no {}", options_.job, options_.path));
  }

 private:
  struct Source {
    Follower follower;
    std::string Printout::*field;
    std::optional<std::int64_t> last_lines;  // until it has gone to them
  };

  void add_source(const std::string& stream, std::string Printout::*field, const std::string& lines) {
    const auto read = [request = ReadRequest{file_, stream, options_.follow}](std::int64_t offset,
                                                                              std::int64_t count) mutable {
      request.offset = offset;
      request.count = count;
      try {
        return ask_core<FilePiece>("read-file", request);
      } catch (const Disconnected&) {
        return FilePiece{.trouble = "the core has ended"};
      }
    };
    sources_.push_back({{read, stream.empty() ? Follower::Kind::file : Follower::Kind::output}, field});
    if (lines.empty()) return;
    const auto count = parse_integer(lines.substr(lines.starts_with('+') ? 1 : 0));
    if (count.value_or(-1) < 0)
      throw Error("-n " + one_line(lines) + ": give a number of lines, or +N to start at line N", 2);
    if (lines.starts_with('+')) return sources_.back().follower.skip_lines(*count - 1);
    sources_.back().last_lines = count;
  }

  // Whether more can be had at once.
  bool show_news(Source& source) {
    Follower::News news;
    if (source.last_lines) news.piece.trouble = source.follower.go_to_last_lines(*source.last_lines);
    if (news.piece.trouble.empty()) {
      source.last_lines.reset();
      news = source.follower.next();
    }
    const FilePiece& piece = news.piece;
    stage_ = piece.stage;
    was_found_ = was_found_ || piece.size;
    if (!piece.trouble.empty() && (!options_.follow || stage_ == JobStage::ended)) throw Error(piece.trouble);
    const bool was_cut_off = std::exchange(is_cut_off_, !piece.trouble.empty());
    if (is_cut_off_ && !was_cut_off) say(piece.trouble + "; still trying");
    if (news.was_cut) say(options_.path + ": file truncated");
    const bool is_awaited = options_.follow && stage_ == JobStage::running && !was_found_ && !is_cut_off_;
    if (is_awaited && !options_.path.empty() && !std::exchange(has_told_of_wait_, true))
      say("waiting for " + options_.path);
    Printout printout;
    printout.*source.field = piece.bytes;
    if (!piece.bytes.empty()) progress_.erase();
    print(printout);
    return news.has_more;
  }

  void say(const std::string& words) {
    progress_.erase();
    print({.err = "cjs: " + one_line(words) + "\n"});
  }

  const BrowseOptions& options_;
  const PathOfJob file_ = options_.file();
  std::vector<Source> sources_;
  ProgressLine progress_;
  JobStage stage_ = JobStage::waiting;
  bool was_found_ = false;
  bool is_cut_off_ = false;
  bool has_told_of_wait_ = false;
};

const CommandGroup kBrowseCommands([](CLI::App& app) {
  const auto options = std::make_shared<BrowseOptions>();
  const auto add = [&](const char* name, const char* description) {
    CLI::App* command = app.add_subcommand(name, description);
    command->add_option("ID", options->job, "The job")->required();
    return command;
  };
  const std::string path_help = "From the directory that the job was submitted in, or absolute";

  CLI::App* list = add("ls", "List a running job's files, or those that it has left on a cluster");
  list->add_option("PATH", options->path, path_help);
  list->add_flag("-R,--recursive", options->recursive, "With all that is in its directories");
  list->add_flag("--json", options->json, "As JSON");
  list->callback([options] { list_job_files(*options); });

  CLI::App* tail = add("tail", "Show a job's output so far, or the end of one of its files");
  tail->add_option("FILE", options->path, path_help);
  tail->add_flag("-f,--follow", options->follow, "Go on until the job ends");
  tail->add_option("-n,--lines", options->lines,
                   "The last N lines, or +N: from line N (default: 10 of a FILE, or all output)")
      ->type_name("N");
  tail->callback([options] { Tail(*options).run(); });

  CLI::App* get = add("get", "Copy a job's file or directory from its cluster");
  get->add_option("PATH", options->path, path_help)->required();
  get->add_option("DESTINATION", options->destination,
                  "As for cp (default: this directory while the job runs; afterwards where it would have come home)");
  get->add_flag("-f,--force", options->force, "Replace files that are already there");
  get->callback([options] { get_job_files(*options); });
});

}  // namespace
}  // namespace cjs
