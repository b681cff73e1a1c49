// The user: commands about jobs, and edits of the configuration.
#pragma once

#include "test/simulation/core.hpp"

namespace cjs::simulation {

class User {
 public:
  // Writes a configuration for the sites.
  User(World& world, Referee& referee, Core& core, std::deque<Site>& sites, Theme theme);

  void qsub();
  void qdel();
  void qhold();
  void qalter();
  void qrerun();
  void retry();
  void pause();
  void sync();
  // Once the faults have stopped: releases what is held, and deletes what is meant to wait for the user.
  void see_to_jobs();

  // configuration.cpp
  void edit_configuration();
  void mend_configuration();

 private:
  void write_configuration(std::deque<Site>& sites);
  void save(const Config& config);
  void submit(const JobSpec& spec);
  Submission* any_submission();
  void remove(Submission& submission, const engine::DeleteJob& event);
  void release(Submission& submission);
  bool waits_for_the_user(const Job& job);

  World& world_;
  Referee& referee_;
  Core& core_;
  const Theme theme_;
  Config first_config_;
};

}  // namespace cjs::simulation
