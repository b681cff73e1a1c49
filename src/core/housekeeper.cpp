#include "core/housekeeper.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/text.hpp"
#include "core/configure.hpp"
#include "core/lineage.hpp"
#include "core/views.hpp"

namespace cjs {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kChoresAtOnce = 200;
constexpr Seconds kTakenRequestsKnownFor = 30 * 86400;
constexpr Milliseconds kPausesKnownFor = 3'600'000;
constexpr off_t kMaxLogBytes = 10'000'000;

// `mail` is a line of recipients, then the rest of the message.
void send_mail(const std::string& sendmail, const std::string& mail) {
  const auto line_end = mail.find('\n');
  std::vector<std::string> recipients = split_words(replace_all(mail.substr(0, line_end), ",", " "));
  if (recipients.empty()) recipients.push_back(user_name());
  const std::string message = "To: " + join(recipients, ", ") + mail.substr(line_end);
  FILE* pipe = popen((sh_words({sendmail, "-oi", "--"}) + " " + sh_words(recipients)).c_str(), "we");
  if (pipe == nullptr) throw_errno(sendmail);
  std::fwrite(message.data(), 1, message.size(), pipe);
  if (pclose(pipe) != 0) throw Error(sendmail + " did not take it");
}

void send_mails(Core& core) {
  Lock lock(core.mutex);
  // Taken out before it is sent, so that a crash never sends it twice.
  while (const auto mail = core.jobs.store().take_mail()) {
    const std::string sendmail = core.config->sendmail;
    lock.unlock();
    attempt("mail", [&] { send_mail(sendmail, *mail); });
    lock.lock();
  }
}

// Returns whether there may be more. Those that an extension has `put_off` are passed over until all have had a turn.
bool settle_finished(Core& core, std::int64_t& put_off) {
  std::vector<JobDetails> finished;
  Lock lock(core.mutex);
  for (const JobId id : core.jobs.store().unsettled(kChoresAtOnce, put_off))
    finished.push_back(details_of(core, *core.jobs.find(id)));
  lock.unlock();
  const bool is_last = std::ssize(finished) < kChoresAtOnce;
  const auto refused = std::erase_if(finished, [&](const JobDetails& job) {
    return 0 < std::ranges::count_if(core.extensions, [&](const auto& extension) {
             try {
               extension->finished(job);
               return false;
             } catch (const std::exception&) {
               return true;  // it says why itself, and is asked again
             }
           });
  });
  put_off = is_last ? 0 : put_off + static_cast<std::int64_t>(refused);
  lock.lock();
  core.edit([&](JobTable::Edit& change) {
    for (const JobDetails& told : finished) {
      const auto job = core.jobs.find(told.row.id);
      if (job && job->row.ended == told.row.ended && job->walltime_used == told.walltime_used)
        change.job(told.row.id).unsettled = false;
    }
  });
  return std::ssize(finished) == kChoresAtOnce;
}

void forget_old_jobs(Core& core) {
  JobStore& store = core.jobs.store();
  store.transaction([&] {
    for (const std::int64_t number : store.expired(now() - core.history, kChoresAtOnce)) {
      // One that others still wait for is the explanation of their wait.
      const auto is_awaited = [&](JobId id) {
        return std::ranges::any_of(store.dependents(id), [&](JobId child) {
          const auto job = core.jobs.find(child);
          return job && !job->is_finished();
        });
      };
      if (!is_awaited({number, JobId::kPlain}) && !is_awaited({number, JobId::kWholeArray})) core.jobs.forget(number);
    }
  });
}

void rotate_log(const Core& core) {
  const std::string path = core.directory + "/log";
  struct stat log {};
  if (fstat(STDERR_FILENO, &log) != 0 || !S_ISREG(log.st_mode) || log.st_size < kMaxLogBytes) return;
  if (rename(path.c_str(), (path + ".old").c_str()) != 0) return;
  dup2(Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)).get(), STDERR_FILENO);
}

void do_slow_chores(Core& core) {
  if (access((core.directory + "/jobs.db").c_str(), F_OK) != 0 && errno == ENOENT) stop_core(core);
  rotate_log(core);
  const bool others_have_work =
      std::ranges::any_of(core.extensions, [](const auto& extension) { return extension->has_work(); });
  const Lock lock(core.mutex);
  configure(core, core.config_choice);
  JobStore& store = core.jobs.store();
  mark_busy(core,
            others_have_work || !core.jobs.active().empty() || store.has_unfinished() || !store.unsettled(1).empty());
  if (core.config_has_stood()) forget_old_jobs(core);
  see_to_former_stations(core);
  // A module or directory that was missing may have been made since.
  if (steady_milliseconds() < core.next_reprobe) return;
  core.next_reprobe = steady_milliseconds() + 60'000;
  store.forget_taken_requests(now() - kTakenRequestsKnownFor);
  for (auto& [key, station] : core.stations) {
    const auto is_old = [](const auto& pause) { return pause.second.until + kPausesKnownFor < steady_milliseconds(); };
    std::erase_if(station.request_pauses, is_old);
    std::erase_if(station.job_pauses, is_old);
    if (std::erase_if(station.has, [](const auto& need) { return !need.second; }) > 0) core.facts_changed();
  }
}

}  // namespace

void run_housekeeper(Core& core) {
  Milliseconds next_slow_chores = 0;
  std::int64_t put_off = 0;
  while (true) {
    Lock lock(core.mutex);
    const std::uint64_t seen = core.generation;
    lock.unlock();
    bool has_more = false;
    attempt("housekeeping", [&] {
      if (steady_milliseconds() >= next_slow_chores) {
        next_slow_chores = steady_milliseconds() + 2000;
        do_slow_chores(core);
      }
      send_mails(core);
      has_more = settle_finished(core, put_off);
    });
    if (has_more) continue;
    std::this_thread::sleep_for(100ms);  // one commit settles many
    lock.lock();
    core.changed.wait_for(lock, 2s, [&] { return core.generation != seen; });
  }
}

void mark_busy(Core& core, bool busy) {
  const std::string path = core.directory + "/busy";
  if (!busy) {
    unlink(path.c_str());
  } else if (access(path.c_str(), F_OK) != 0) {
    write_file(path, "");
  }
}

void stop_core(Core& core) {
  std::set<std::shared_ptr<Link>> links;
  Lock lock(core.mutex);
  core.stopping = true;
  core.changed.notify_all();
  unlink((core.directory + "/socket").c_str());
  for (const auto& [name, station] : core.stations) links.insert(station.link);
  lock.unlock();
  const bool others_have_work =
      std::ranges::any_of(core.extensions, [](const auto& extension) { return extension->has_work(); });
  for (const auto& link : links) link->close();
  lock.lock();
  if (others_have_work) attempt("stopping", [&] { mark_busy(core, true); });
  attempt("stopping", [&] { note_clean_stop(core); });
  Database::close_all();
  core.before_exit();
  log_line("stopped");
  std::_Exit(0);
}

}  // namespace cjs
