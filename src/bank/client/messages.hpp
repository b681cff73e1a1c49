// What is said to the bank and to the gateway. Amounts are CPU-seconds.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/table.hpp"
#include "cjs/job.hpp"

namespace cjs {

// `cjs bank ACTION ...`, as typed.
struct BankCommand {
  std::string action;
  std::string account;
  std::vector<std::string> names;  // users, grants, or CLUSTER=CODE
  std::string owner;
  std::string hours;
  std::string from;
  std::string until;
  std::string first_default;
  std::string job;
  std::string note;
  std::string by;  // "user,month"
  bool grant = false;
  bool remove = false;
  bool everyone = false;
  std::int64_t after_entry = 0;
};

struct BankAnswer {
  std::string message;
  std::vector<std::string> warnings;
  Table table;
  std::int64_t more_after_entry = 0;  // if not 0, the table goes on: ask again with this as `after_entry`
};

// What a job asks to have set aside. It replaces any earlier request of the same job.
struct ReservationRequest {
  std::string store;
  std::int64_t number = 0;
  std::string account;  // empty: the default
  std::int64_t parts = 1;
  Seconds walltime = 0;
  // For each cluster that could take the job: thousandths of a CPU-second for each second that one part runs there.
  std::map<std::string, std::int64_t> rates;
  bool is_trial = false;        // only the answer is wanted
  bool has_site_names = false;  // some cluster's entry gives accounts names of its own
  bool can_wait = false;        // for time that other jobs have reserved
};

struct Booking {
  std::string account;  // empty: the bank has nothing to do with this job
  StringMap projects;   // the only clusters allowed, each with its code; empty: any
  std::string wait;     // if not empty, nothing is reserved yet, and this is why
};

// All that a job has used so far, so that saying it again changes nothing.
struct Usage {
  std::string store;
  JobId id;
  std::string account;
  std::string cluster;
  std::int64_t rate = 0;  // as in a ReservationRequest
  Seconds seconds = 0;
  Seconds gate_seconds = 0;
  bool over = true;  // false if it has been rerun since, and still needs its reservation
  bool has_walltime = false;
};

// All that a pipeline has used so far. It reserves nothing, and pays as it goes.
struct MeterReading {
  std::string store;
  std::int64_t run = 0;
  std::string account;                                   // empty: the default
  std::map<std::string, std::int64_t> rates;             // as in a ReservationRequest, for one CPU of each host
  std::map<std::string, std::int64_t> cpu_milliseconds;  // by host
};

// Job numbers from `first` up to, and not including, `end`.
struct NumberBlock {
  std::int64_t first = 0;
  std::int64_t end = 0;
  bool operator==(const NumberBlock&) const = default;
};

struct LeaseRequest {
  std::string store;
  std::int64_t least = 1;
};

// What a core must remember to carry on while the gateway is down.
struct Lease {
  int format = 1;
  std::string site;
  std::vector<NumberBlock> blocks;  // ascending
  bool charged = false;             // whether the user's jobs need the ledger
  bool operator==(const Lease&) const = default;
};

inline constexpr std::size_t kMaxListedText = 236;  // the longest job name in PBS

// A change to one store's lines in the common listing.
struct Publication {
  std::string store;
  std::int64_t base = 0;  // the revision that it changes; 0: it replaces everything
  std::string rows;       // std::vector<JobRow>, encoded
  std::vector<JobId> removed;
};

struct ListingRequest {
  std::string store;  // the caller's, which is left out
  bool finished = false;
  bool subjobs = false;
  std::int64_t number = 0;  // 0: all
};

inline constexpr int kGatewayProtocol = 2;

// Answered with Nothing at once, so a request is never left with a gateway that is frozen.
struct GatewayHello {
  int protocol = kGatewayProtocol;
  std::string verb;
};

// The gateway's verbs, each as: request -> answer.
//   bank         BankCommand -> BankAnswer
//   reserve      ReservationRequest -> Booking
//   settle       std::vector<Usage> -> Nothing
//   meter        MeterReading -> Booking
//   reserved     a store -> the numbers of its jobs that have reservations
//   lease        LeaseRequest -> Lease
//   publish      Publication -> the new revision, or 0 if `base` is not what the gateway has
//   jobs         ListingRequest -> std::vector<JobRow>
//   share_nodes  std::vector<ClusterView> -> Nothing
//   nodes        Nothing -> std::vector<ClusterView>

}  // namespace cjs
