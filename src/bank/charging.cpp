// Reserving for a job, and charging it. Each states how things should stand, so repeating one changes nothing.
#include <fmt/format.h>

#include <algorithm>

#include "bank/choosing.hpp"
#include "base/text.hpp"
#include "pbs/server.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxLabelBytes = 255;

bool is_count(std::int64_t value) { return value >= 0 && value <= kMaxAmount; }

std::vector<Reservation> own_reservations(BankTransaction& transaction, const std::string& store, std::int64_t number) {
  auto found = transaction.ledger.reservations(number);
  std::erase_if(found,
                [&](const Reservation& one) { return one.user != transaction.caller.user || one.store != store; });
  return found;
}

Entry job_entry(const BankTransaction& transaction, const std::string& store, JobId job) {
  return {.time = transaction.time, .user = transaction.caller.user, .store = store, .job = job};
}

const std::string& account_backed_by(const Reservation& one) { return one.backs.empty() ? one.account : one.backs; }

void post_charge(BankTransaction& transaction, const Entry& entry) {
  transaction.ledger.post(entry);
  transaction.warn_if_low(entry.account);
}

// The job's own account pays as far as it can. A job with a walltime takes none of what others have reserved.
void post_backed_charge(BankTransaction& transaction, Entry entry, const std::string& surety, bool has_walltime) {
  const Balance own = transaction.ledger.balance(entry.account);
  Entry rest = entry;
  entry.amount = std::clamp<Amount>(own.available + (has_walltime ? 0 : own.reserved), 0, entry.amount);
  if (entry.amount > 0 || rest.amount == 0) {
    post_charge(transaction, entry);
    rest.seconds = rest.gate_seconds = 0;
  }
  rest.amount -= entry.amount;
  rest.account = surety;
  rest.note = entry.account + " could not pay";
  if (rest.amount > 0) post_charge(transaction, rest);
}

// A pipeline reserves nothing, so any time at all lets it go on.
Booking fund_pipeline(BankTransaction& transaction, const MeterReading& reading) {
  if (!concerns_bank(transaction, reading.account)) return {};
  ReservationRequest request{.account = reading.account, .walltime = 1, .can_wait = true};
  for (const auto& [host, rate] : reading.rates) request.rates[host] = std::min<std::int64_t>(rate, 1);
  try {
    const Choice choice = choose_account(transaction, request);
    if (!choice.wait.empty()) return {.wait = choice.wait};
    return {choice.account, transaction.registry.accounts()->at(choice.account).projects};
  } catch (const Error& refusal) {
    // What it has used is charged all the same.
    return {.wait = replace_all(refusal.what(), "with -A", "with `account:`")};
  }
}

}  // namespace

Booking reserve_for(BankTransaction& transaction, const ReservationRequest& request) {
  if (request.number < (request.is_trial ? 0 : 1) || request.parts < 1 || request.parts > kMaxSubjobs ||
      request.walltime < 0 || request.store.size() > kMaxLabelBytes ||
      std::ranges::any_of(request.rates, [](const auto& rate) { return rate.second < 0; })) {
    throw Error("the bank cannot make sense of this request");
  }
  const auto accounts = transaction.registry.accounts();
  const auto earlier = own_reservations(transaction, request.store, request.number);
  if (earlier.empty() && !concerns_bank(transaction, request.account)) return {};

  const Entry cause =
      job_entry(transaction, request.store, {request.number, request.parts > 1 ? JobId::kWholeArray : JobId::kPlain});
  ReservationRequest rest = request;
  Choice choice;
  const auto open = std::ranges::find_if(earlier, [](const Reservation& one) { return one.parts > 0; });
  if (open != earlier.end()) {
    const std::string& own = account_backed_by(*open);
    rest.parts = open->parts;  // subjobs that have been charged need nothing more
    if (rest.account.empty()) rest.account = own;
    // What a job already holds it keeps, even if the account has since expired or been overdrawn.
    const auto price = price_of(rest, accounts->at(own));
    if (rest.account == own && price && *price <= open->price) choice = {own, open->backs.empty() ? "" : open->account};
  }
  if (choice.account.empty()) {
    for (const Reservation& one : earlier)
      transaction.ledger.set_reservation({one.user, one.store, one.number, one.account}, cause);
    choice = choose_account(transaction, rest);
  }
  if (!choice.wait.empty()) return {.wait = choice.wait};

  const Account& account = accounts->at(choice.account);
  Reservation wanted{transaction.caller.user, request.store, request.number, account.id};
  if (!choice.surety.empty()) {
    transaction.ledger.set_reservation(wanted, cause);
    wanted.account = choice.surety;
    wanted.backs = account.id;
  }
  wanted.price = price_of(rest, account).value_or(0);
  wanted.parts = rest.parts;
  Entry noted = cause;
  if (!wanted.backs.empty()) noted.note = "in case " + wanted.backs + " runs out";
  transaction.ledger.set_reservation(wanted, noted);
  return {account.id, account.projects};
}

void charge_for(BankTransaction& transaction, const Usage& usage) {
  if (usage.rate < 0 || !is_count(usage.seconds) || !is_count(usage.gate_seconds) ||
      usage.cluster.size() > kMaxLabelBytes) {
    throw Error("the bank cannot make sense of this report");
  }
  const auto reservations = own_reservations(transaction, usage.store, usage.id.number);
  const Ledger::Paid paid = transaction.ledger.paid(transaction.caller.user, usage.store, usage.id);
  Entry entry = job_entry(transaction, usage.store, usage.id);
  const bool subjob_is_news = usage.id.is_subjob() && !paid.ever;
  for (Reservation reservation : reservations) {
    if (reservation.parts == 0 || !(usage.id.is_subjob() ? subjob_is_news : usage.over)) continue;
    reservation.parts = usage.id.is_subjob() ? reservation.parts - 1 : 0;
    transaction.ledger.set_reservation(reservation, entry);
  }

  // An array is paid for subjob by subjob, and no job by an account that never admitted it.
  if (usage.id.is_array() || std::ranges::count(reservations, usage.account, &Reservation::account) == 0) return;
  entry.kind = EntryKind::charge;
  entry.account = usage.account;
  entry.cluster = one_line(usage.cluster);
  entry.seconds = std::max<Seconds>(0, usage.seconds - paid.seconds);
  entry.gate_seconds = std::max<Seconds>(0, usage.gate_seconds - paid.gate_seconds);
  entry.amount = cost_of(usage.rate, entry.seconds);
  const bool first_news_of_a_run = !paid.ever && !usage.cluster.empty();
  if (!subjob_is_news && !first_news_of_a_run && entry.seconds == 0 && entry.gate_seconds == 0) return;
  const auto surety = std::ranges::find(reservations, usage.account, &Reservation::backs);
  surety == reservations.end() ? post_charge(transaction, entry)
                               : post_backed_charge(transaction, entry, surety->account, usage.has_walltime);
}

Booking meter_for(BankTransaction& transaction, const MeterReading& reading) {
  const auto is_sound = [](const auto& entry) {
    return entry.first.size() <= kMaxLabelBytes && is_count(entry.second);
  };
  if (reading.run < 0 || reading.store.size() > kMaxLabelBytes || !std::ranges::all_of(reading.rates, is_sound) ||
      !std::ranges::all_of(reading.cpu_milliseconds, is_sound)) {
    throw Error("the bank cannot make sense of this report");
  }
  if (reading.run == 0) return fund_pipeline(transaction, reading);
  Entry entry = job_entry(transaction, reading.store, pipeline_id(reading.run));
  entry.kind = EntryKind::charge;
  entry.account = transaction.ledger.payer(entry);
  if (entry.account.empty()) {
    // Its first reading may come after its first items, which then go to the account that pays now.
    Booking first = fund_pipeline(transaction, reading);
    if (!first.wait.empty()) return first;
    entry.account = first.account;
    if (!first.account.empty()) transaction.ledger.set_payer(entry, first.account);
  }
  std::vector<std::string> hosts;
  for (const auto& [host, total] : reading.cpu_milliseconds) {
    const std::int64_t before = transaction.ledger.read_meter(entry, host, total);
    if (total <= before) continue;
    // Totals are rounded, so that how often it reports makes no difference.
    const std::int64_t rate = reading.rates.contains(host) ? reading.rates.at(host) : 1000;
    const auto cost = [&](std::int64_t milliseconds) { return (cost_of(rate, milliseconds) + 999) / 1000; };
    entry.amount = std::min(kMaxAmount + 1, entry.amount + cost(total) - cost(before));
    entry.seconds += (total + 999) / 1000 - (before + 999) / 1000;
    hosts.push_back(one_line(host));
  }
  entry.cluster = hosts.size() == 1 ? hosts[0] : fmt::format("{} hosts", hosts.size());
  if (!entry.account.empty() && entry.amount + entry.seconds > 0) post_charge(transaction, entry);

  Booking booking = fund_pipeline(transaction, reading);
  // While it waits, items that were under way still count for the account that let them start.
  if (booking.wait.empty() && booking.account != entry.account) transaction.ledger.set_payer(entry, booking.account);
  return booking;
}

}  // namespace cjs
