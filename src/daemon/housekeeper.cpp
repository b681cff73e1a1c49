#include "daemon/housekeeper.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/text.hpp"
#include "daemon/admission.hpp"
#include "mail/mail.hpp"
#include "view/views.hpp"

namespace cjs {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kChoresAtOnce = 200;
constexpr std::int64_t kPruneEvery = 120'000;
constexpr off_t kMaxLogBytes = 10'000'000;

// Each is taken out before it is sent, so that a crash never sends it twice.
void send_mails(Daemon& daemon) {
  std::string sendmail;
  while (const auto mail = daemon.call([&] {
    sendmail = daemon.state().configuration.config->sendmail;
    return daemon.store().take_mail();
  })) {
    const auto line_end = mail->find('\n');
    std::vector<std::string> recipients = split_words(replace_all(mail->substr(0, line_end), ",", " "));
    if (recipients.empty()) recipients.push_back(user_name());
    attempt("mail", [&] { send_mail(sendmail, recipients, mail->substr(line_end + 1)); });
  }
}

bool tell_all_finished(const Daemon& daemon, const std::vector<JobDetails>& jobs) {
  try {
    for (const auto& extension : daemon.extensions) extension->finished_together(jobs);
    return true;
  } catch (const std::exception&) {
    return false;  // it may be the fault of one, which must not hold up the rest
  }
}

// Returns whether there may be more. Those that an extension has `put_off` are passed over until all have had a turn.
bool settle_finished(Daemon& daemon, std::int64_t& put_off) {
  const std::vector<JobDetails> finished = daemon.call([&] {
    std::vector<JobDetails> found;
    for (const JobId id : daemon.store().unsettled(kChoresAtOnce, put_off))
      found.push_back(details_of(daemon.state(), *daemon.state().jobs.find(id)));
    return found;
  });
  const bool all_heard = finished.empty() || tell_all_finished(daemon, finished);
  engine::Settled settled;
  for (const JobDetails& job : finished) {
    if (all_heard || tell_finished(daemon, job)) settled.ends.push_back({job.row.id, job.row.ended, job.walltime_used});
  }
  put_off = std::ssize(finished) < kChoresAtOnce ? 0 : put_off + std::ssize(finished) - std::ssize(settled.ends);
  if (!settled.ends.empty()) daemon.send(settled);
  return std::ssize(settled.ends) == kChoresAtOnce;
}

void rotate_log(const std::string& path) {
  struct stat log {};
  if (fstat(STDERR_FILENO, &log) != 0 || !S_ISREG(log.st_mode) || log.st_size < kMaxLogBytes) return;
  if (rename(path.c_str(), (path + ".old").c_str()) != 0) return;
  dup2(Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)).get(), STDERR_FILENO);
}

bool extensions_have_work(const Daemon& daemon) {
  return std::ranges::any_of(daemon.extensions, [](const auto& extension) { return extension->has_work(); });
}

}  // namespace

void run_housekeeper(Daemon& daemon, ConfigFiles& config_files, const Ownership& ownership) {
  TaskQueue mailer(1);
  std::atomic<bool> is_mailing = false;
  std::int64_t next_slow_chores = 0;
  std::int64_t put_off = 0;
  TaskQueue pruner(1);
  std::atomic<std::int64_t> next_pruning = steady_milliseconds() + kPruneEvery;
  while (true) {
    const std::uint64_t seen = daemon.call([&] { return daemon.generation; });
    bool has_more = false;
    attempt("housekeeping", [&] {
      if (steady_milliseconds() >= next_slow_chores) {
        next_slow_chores = steady_milliseconds() + 2000;
        if (access((daemon.directory + "/jobs.db").c_str(), F_OK) != 0 && errno == ENOENT)
          stop_daemon(daemon, ownership);
        rotate_log(daemon.directory + "/log");
        config_files.refresh(std::nullopt);
        daemon.call([&, others = extensions_have_work(daemon)] {
          daemon.mark_busy(others || !daemon.state().jobs.active().empty() || daemon.store().has_unfinished() ||
                           !daemon.store().unsettled(1).empty());
        });
      }
      if (steady_milliseconds() >= next_pruning) {
        next_pruning = INT64_MAX;
        pruner.post([&] {
          const auto config = daemon.call([&] { return daemon.state().configuration.config; });
          attempt("pruning snapshots", [&] { daemon.executor().stager.prune_saved(*config); });
          next_pruning = steady_milliseconds() + kPruneEvery;
        });
      }
      if (!is_mailing.exchange(true)) {
        mailer.post([&] {
          attempt("mail", [&] { send_mails(daemon); });
          is_mailing = false;
        });
      }
      has_more = settle_finished(daemon, put_off);
    });
    if (has_more) continue;
    std::this_thread::sleep_for(100ms);  // one commit settles many
    daemon.await(2s, [&] { return daemon.generation != seen; });
  }
}

void stop_daemon(Daemon& daemon, const Ownership& ownership) {
  daemon.stopping = true;
  const auto links = daemon.call([&] {
    unlink((daemon.directory + "/socket").c_str());
    daemon.executor().disown_commands();
    return daemon.executor().links();
  });
  const bool others_have_work = extensions_have_work(daemon);
  for (const auto& link : links) link->close();
  daemon.call([&] {
    attempt("stopping", [&] {
      if (others_have_work) daemon.mark_busy(true);
      daemon.renew_identity(true);
    });
    Database::close_all();
    ownership.release();
    log_line("stopped");
    std::_Exit(0);
  });
  std::abort();
}

}  // namespace cjs
