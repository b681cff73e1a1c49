// A test double for the core. It drives the shipped race, placement and store by the rules in race/race.hpp, over a
// network that loses, delays and repeats messages.
#pragma once

#include <deque>
#include <list>
#include <optional>
#include <set>
#include <vector>

#include "store/job_store.hpp"
#include "test/simulation/cluster.hpp"

namespace cjs::simulation {

// A safeguard to leave out, to show that the simulation notices.
enum class Without { nothing, revocation, read_back, commit_first };

struct Settings {
  bool unattended = true;
  std::int64_t max_copies = 0;
  Without without = Without::nothing;
};

class Driver {
 public:
  Driver(World& world, std::deque<Cluster>& clusters, JobStore& store, Settings settings)
      : world_(world), clusters_(clusters), store_(store), settings_(settings) {}

  // The user. A command returns only once it is committed.
  void qsub();
  void qdel();
  void qhold();
  void qalter();
  void qrerun();
  void sync();
  void release_all();

  // The core's steps.
  void place();
  void perform_an_effect();
  void commit();
  void poll(Cluster& cluster);
  void look_at(Cluster& cluster);
  void advance_a_message();

  // Faults.
  void crash();
  void cut(Cluster& cluster);
  void lose_a_message();
  void delay_a_message();
  void repeat_a_message();

  bool is_settled(std::size_t job) const;
  bool is_idle() const;
  // Checks what the store holds at the end.
  void audit();

  std::int64_t now = 1'000'000;

 private:
  struct Message {
    Cluster* cluster;
    Token token;
    race::Copy copy;                     // when it was sent
    std::optional<race::Action> action;  // none: a look
    bool is_listing = false;
    bool is_first_try = false;
    bool entrusts = false;
    bool awaited = true;
    bool has_listener = true;  // not once the core that sent it has died
    std::size_t due = 0;
    Process work;
    std::vector<std::pair<std::size_t, race::Event>> replies;
  };

  void apply(std::size_t job, const race::Event& event);
  void command(std::size_t job, const race::Event& event);
  void reload();
  bool is_under_way(Token token, std::optional<race::Action> action) const;
  bool wants_copies(std::size_t job) const;
  Cluster& cluster_of(const race::Copy& copy) const;
  void send(Message message);
  Process carry_out(Message& message);
  Process list(Message& message, std::vector<std::pair<std::size_t, race::Copy>> copies);
  void deliver(Message& message);

  World& world_;
  std::deque<Cluster>& clusters_;
  JobStore& store_;
  Settings settings_;
  std::list<Message> network_;

  // Only a job's last commit can ever be read back, so only that one is written to the store: at a crash, and at the
  // end.
  std::vector<Job> committed_;
  std::set<std::size_t> unwritten_;

  // Lost in a crash.
  std::vector<Job> jobs_;
  std::set<std::size_t> uncommitted_;
  std::set<Token> to_prepare_;
  std::set<Token> never_submitted_;
  bool parked_ = false;
};

}  // namespace cjs::simulation
