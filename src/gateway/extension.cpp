// The core's dealings with the bank and the gateway.
//
// It keeps no record of charges of its own: the core repeats finished() until it returns, and the ledger ignores
// repeats. What a crash or a lost answer leaves reserved is found by comparing the two.
#include <atomic>
#include <set>
#include <thread>

#include "bank/bank_access.hpp"
#include "bank/client/gateway.hpp"
#include "bank/pricing.hpp"
#include "extension/extension.hpp"
#include "gateway/number_lease.hpp"
#include "gateway/publisher.hpp"
#include "route/route.hpp"

namespace cjs {
namespace {

class BankExtension : public Extension {
 public:
  explicit BankExtension(Services& services)
      : services_(services),
        store_(services.store_id()),
        bank_(state_directory() + "/bank.db", store_,
              real_surroundings([&services] { return services.config()->sendmail; })),
        lease_(state_directory() + "/lease", store_),
        publisher_(services.server(), store_) {
    services.serve("bank", [this](Connection& caller) { caller.send(bank_.run_own(caller.receive<BankCommand>())); });
    std::thread([this] { keep_in_step(); }).detach();
  }

  std::optional<std::int64_t> job_number(std::int64_t least) override {
    const std::string site = services_.config()->site;
    if (site.empty()) return std::nullopt;
    try {
      if (!lease_.has_number(site, least)) noting_silence([&] { lease_.renew(site, least, patience_left()); });
    } catch (const GatewayDown& down) {
      // A job that is about to be refused must not move the store to its long numbers.
      if (lease_.is_charged(site)) throw needing_ledger(down);
      log_line(std::string(down.what()) + ", and no leased job number is left: taking them from this user's own range");
    }
    return lease_.take_number(site, least);
  }

  void admit(JobId id, JobSpec& job, Admission how) override {
    const auto config = services_.config();
    if (config->site.empty() && !bank_.has_own_bank()) return;
    const auto stored = how.is_trial ? std::nullopt : services_.server().details(id);
    const bool is_live = stored && stored->row.state != 'F';
    if (is_live && !changes_reservation(stored->spec, job)) return;
    const bool was_booked = stored && is_booked(stored->spec);
    // Its running subjobs will be charged by what the array says when they end.
    if (is_live && stored->row.state == 'B' && was_booked && changes_charge(stored->spec, job)) {
      throw Error("Cannot modify attribute while job running ", pbs_status::kRunning);
    }

    const bool needs_ledger = config->site.empty() || was_booked || lease_.is_charged(config->site);
    // Anyone else asks only so as to be told that the account they name is not theirs.
    if (!needs_ledger && (job.account.empty() || is_frozen())) return;
    ReservationRequest request =
        reservation_request(id, job, *config, possible_clusters(job, *config), services_.surveys());
    request.is_trial = how.is_trial;
    request.can_wait = how.can_wait;
    set_admitted(id.number, true, stored.has_value());
    Booking booking;
    try {
      noting_silence(
          [&] { booking = bank_.reserve(config->site, request, needs_ledger ? patience_left() : kGatewayGlance); });
    } catch (const GatewayDown& down) {
      set_admitted(id.number, false);
      unsure_ = true;
      if (!needs_ledger) return;
      if (how.can_wait) throw TryLater(needing_ledger(down).what());
      throw needing_ledger(down);
    } catch (...) {
      set_admitted(id.number, false);
      throw;
    }
    set_admitted(id.number, !booking.account.empty() && !how.is_trial);
    if (!booking.wait.empty()) throw TryLater(booking.wait);
    apply_booking(booking, request, *config, job);
  }

  void finished(const JobDetails& job) override { finished_together({job}); }

  // One request and one commit for them all.
  void finished_together(const std::vector<JobDetails>& jobs) override {
    const auto config = services_.config();
    const bool any_booked = std::ranges::any_of(jobs, is_booked, &JobDetails::spec);
    if (any_booked) require_readable(*config);
    if (config->site.empty() && !bank_.has_own_bank()) return;
    for (const JobDetails& job : jobs) note_end(job, *config);
    if (!any_booked) return;
    if (is_frozen()) throw GatewayDown("the gateway does not answer");
    const Surveys surveys = services_.surveys();
    std::vector<Usage> usages;
    for (const JobDetails& job : jobs) {
      if (is_booked(job.spec)) usages.push_back(usage_of(job, *config, surveys));
    }
    for (Usage& usage : usages) usage.over = !runs_again(usage.id);
    noting_silence([&] { bank_.settle(config->site, usages, kBackgroundPatience); });
  }

  void meter(const MeteredWork& work, Funding& funding) override {
    const auto config = services_.config();
    require_readable(*config);
    if (config->site.empty() && !bank_.has_own_bank()) return;
    MeterReading reading{.run = work.run, .account = work.account, .cpu_milliseconds = work.cpu_milliseconds};
    for (const ClusterConfig& host : config->clusters) {
      if (work.cpu_milliseconds.contains(host.name) || std::ranges::count(work.hosts, host.name) > 0)
        reading.rates[host.name] = host.cpu_rate_milli;
    }
    const bool needs_ledger = config->site.empty() || lease_.is_charged(config->site);
    Booking booking;
    try {
      noting_silence(
          [&] { booking = bank_.meter(config->site, reading, needs_ledger ? patience_left() : kGatewayGlance); });
    } catch (const GatewayDown& down) {
      if (needs_ledger) throw GatewayDown(std::string("this pipeline needs the ledger, but ") + down.what());
    }
    funding.account = booking.account;
    funding.why_not = booking.wait;
    std::erase_if(funding.hosts, [&](const std::string& host) {
      return !booking.projects.empty() && !booking.projects.contains(host);
    });
  }

  std::vector<JobRow> other_jobs(const ListOptions& options, bool subjobs) override {
    const std::string site = services_.config()->site;
    std::vector<JobRow> rows;
    if (site.empty() || is_frozen()) return rows;
    const ListingRequest request{store_, options.finished, subjobs, options.number.value_or(0)};
    try {
      noting_silence([&] { rows = ask_gateway<std::vector<JobRow>>(site, "jobs", request, kGatewayGlance); });
    } catch (const Error&) {
      // The user's own jobs are listed all the same.
    }
    return rows;
  }

  void amend_clusters(std::vector<ClusterView>& clusters) override {
    if (!is_frozen()) merge_shared_nodes(services_.config()->site, clusters);
  }

 private:
  static constexpr std::chrono::milliseconds kBackgroundPatience{1000};
  static constexpr std::chrono::milliseconds kIdlePause{500};
  static constexpr std::int64_t kRoundMilliseconds = 60'000;

  // If no cluster can take it the core says so, in better words than the bank could.
  static std::vector<std::string> possible_clusters(JobSpec job, const Config& config) {
    job.account.clear();
    job.cluster_accounts.clear();
    std::vector<std::string> possible;
    std::vector<std::string> all;
    for (const Route& route : routes_for(job, {}, config, {})) {
      all.push_back(route.cluster);
      if (route.verdict != Route::Verdict::no) possible.push_back(route.cluster);
    }
    return possible.empty() ? all : possible;
  }

  // A core that starts on a configuration with a mistake has no clusters, and knows neither the gateway nor the rates.
  static void require_readable(const Config& config) {
    if (config.clusters.empty()) throw Error("charges wait until the configuration is mended");
  }

  static GatewayDown needing_ledger(const GatewayDown& down) {
    return GatewayDown(std::string("this job needs the ledger, but ") + down.what());
  }

  bool is_frozen() const { return silent_since_ != 0; }

  // Jobs are admitted one at a time, so a queue of them shares one wait.
  std::chrono::milliseconds patience_left() const {
    const std::int64_t since = silent_since_;
    const std::chrono::milliseconds waited(since == 0 ? 0 : steady_milliseconds() - since);
    return std::max(kGatewayGlance, kGatewayWait - waited);
  }

  void set_admitted(std::int64_t number, bool admitted, bool again = false) {
    const std::lock_guard lock(mutex_);
    admitted_.erase(number);
    if (admitted) admitted_.insert(number);
    if (again) admitted_again_.insert(number);
  }

  void note_end(const JobDetails& job, const Config& config) {
    const JobId id = job.row.id;
    if (id.is_subjob()) return;
    const std::lock_guard lock(mutex_);
    if (!config.site.empty() && newly_finished_.size() < Publisher::kMaxRows) newly_finished_.insert(id);
    // Admitted but never stored: there will be no second call, so leave it to reconcile() to free the reservation.
    if (admitted_.erase(id.number) > 0 && !is_booked(job.spec)) unsure_ = true;
  }

  // Whether it has been rerun since the end that we are told of. Asking the core about each job would be slow.
  bool runs_again(JobId id) {
    std::unique_lock lock(mutex_);
    if (id.is_subjob() || !admitted_again_.contains(id.number)) return false;
    lock.unlock();
    const auto row = services_.server().row(id);
    return row && row->state != 'F';
  }

  // Records that the gateway hangs, so that later callers need not wait for it too. keep_in_step() clears that.
  void noting_silence(const std::function<void()>& call) {
    const std::int64_t began = steady_milliseconds();
    try {
      call();
    } catch (const GatewayDown&) {
      if (steady_milliseconds() - began < kGatewayGlance.count() / 2) {
        silent_since_ = 0;  // it is down, which takes no time to find out
      } else if (!is_frozen()) {
        silent_since_ = began;
      }
      throw;
    }
  }

  // Frees what is reserved for jobs that do not exist, or have finished.
  void reconcile(const Config& config) {
    if (bank_.has_own_bank()) require_readable(config);
    for (const std::int64_t number : bank_.reserved_jobs(config.site, kBackgroundPatience)) {
      const std::lock_guard lock(mutex_);  // or the number might be admitted between the look and the release
      if (admitted_.contains(number)) continue;
      const auto rows = services_.server().list({.finished = true, .number = number});
      if (!rows.empty() && rows[0].state != 'F') continue;
      const auto job = rows.empty() ? std::nullopt : services_.server().details(rows[0].id);
      bank_.settle(config.site, {job ? usage_of(*job, config, services_.surveys()) : Usage{.id = {number}}},
                   kBackgroundPatience);
    }
  }

  void take_turn(const Config& config, bool thorough, bool changed) {
    if (!config.site.empty() && (thorough || lease_.runs_short(config.site))) {
      lease_.renew(config.site, 1, kBackgroundPatience);
    }
    if (thorough) silent_since_ = 0;
    if (thorough) reconcile(config);
    std::unique_lock lock(mutex_);
    const std::set<JobId> finished = std::exchange(newly_finished_, {});
    lock.unlock();
    if (!config.site.empty() && (thorough || changed || !finished.empty())) {
      publisher_.publish(config.site, thorough, finished, kBackgroundPatience);
    }
  }

  // The body of a thread that renews the lease, reconciles, and publishes our jobs.
  void keep_in_step() {
    std::uint64_t seen = 0;
    std::int64_t next_round = 0;
    std::string site;
    std::string complaint;
    while (!services_.stopping()) {
      const auto config = services_.config();
      const std::int64_t began = steady_milliseconds();
      const bool moved = std::exchange(site, config->site) != config->site;
      const bool thorough = unsure_.exchange(false) || is_frozen() || moved || began >= next_round;
      const std::uint64_t before = seen;
      if (!site.empty()) seen = services_.await_change(seen, {});
      std::chrono::milliseconds rest = kIdlePause;
      try {
        noting_silence([&] { take_turn(*config, thorough, seen != before); });
        if (thorough) next_round = began + kRoundMilliseconds;
        complaint.clear();
        // However many jobs there are, listing them takes a small share of the core's time.
        if (!site.empty()) rest = std::chrono::milliseconds(thorough ? 0 : 20 + 10 * (steady_milliseconds() - began));
      } catch (const std::exception& error) {
        next_round = 0;
        if (std::exchange(complaint, error.what()) != error.what()) log_line("bank: " + complaint);
      }
      std::this_thread::sleep_for(rest);
      if (!site.empty()) services_.await_change(seen, kIdlePause);
    }
  }

  Services& services_;
  const std::string store_;
  BankAccess bank_;
  NumberLease lease_;
  Publisher publisher_;  // used only by keep_in_step()

  std::mutex mutex_;
  std::set<std::int64_t> admitted_;  // by this process, which will hear how each ends
  std::set<std::int64_t> admitted_again_;
  std::set<JobId> newly_finished_;
  std::atomic<std::int64_t> silent_since_ = 0;
  std::atomic<bool> unsure_ = false;  // of what the ledger has reserved
};

const ExtensionEntry kBankExtension([](Services& services) -> std::unique_ptr<Extension> {
  return std::make_unique<BankExtension>(services);
});

}  // namespace
}  // namespace cjs
