// `cjs tail`: a job's output from its cluster while it runs, and from home once it is there.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "daemon/verbs.hpp"

namespace cjs {
namespace {

constexpr std::size_t kTailPieceBytes = 1 << 18;

struct OutputStream {
  std::string remote_name;
  std::string Printout::*field;
  std::string home_path;
  std::size_t shown = 0;
};

std::string piece_from_home(const OutputStream& stream) {
  std::string piece(kTailPieceBytes, '\0');
  const Fd file(open(stream.home_path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const ssize_t count = pread(file.get(), piece.data(), piece.size(), static_cast<off_t>(stream.shown));
  piece.resize(count > 0 ? static_cast<std::size_t>(count) : 0);
  return piece;
}

}  // namespace

void tail_job(Daemon& daemon, const TailRequest& request, Connection& caller) {
  const JobId id = request.id;
  const auto look_up = [&] {
    return daemon.call([&] {
      engine::State& state = daemon.state();
      const Job job = existing_job(state, id);
      if (job.array) throw Error(state.name_of(id) + " is an array: name one of its subjobs");
      if (!request.follow && job.row.started == 0) throw Error(state.name_of(id) + " has not started");
      return std::pair(job, output_paths(*state.jobs.spec(id.number), id, state.configuration.config->server));
    });
  };
  const OutputPaths paths = look_up().second;
  std::array streams{OutputStream{"stdout", &Printout::out, paths.out},
                     OutputStream{"stderr", &Printout::err, paths.err}};
  std::string directory;
  while (!caller.peer_has_gone()) {
    const Job job = look_up().first;
    const race::Copy* winner = job.race.winner();
    Printout printout{.status = kMoreFollows};
    for (OutputStream& stream : streams) {
      if (winner != nullptr && winner->run.directory != directory) stream.shown = 0;  // a rerun
      if (winner != nullptr) {
        printout.*stream.field = daemon.client_of(*winner)->read_piece(winner->run.directory + "/" + stream.remote_name,
                                                                       static_cast<std::int64_t>(stream.shown));
      } else if (job.is_finished() && job.row.started != 0) {
        printout.*stream.field = piece_from_home(stream);
      }
      stream.shown += (printout.*stream.field).size();
    }
    if (winner != nullptr) directory = winner->run.directory;
    if (!printout.out.empty() || !printout.err.empty()) {
      caller.send(printout);
    } else if (winner != nullptr && look_up().first.race.winner() == nullptr) {
      continue;  // it has just gone home
    } else if (!request.follow || job.is_finished()) {
      return caller.send(Printout{});
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
    }
  }
}

}  // namespace cjs
