// Adding an entry to the configuration, from here (cluster.cpp) or from the PC itself (enrol.cpp).
#pragma once

#include <string>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

struct NewEntry {
  std::string name;
  std::string command;
  StringMap keys;  // those with one value; empty if not given
  std::vector<std::string> windows;
  bool system = false;
  bool dry_run = false;
  bool unchecked = false;
  bool is_enrolling = false;
};

// Throws unless the configuration can take it.
void check_entry(const NewEntry& entry);
void add_entry(NewEntry entry);

struct Enrolment {
  NewEntry entry;
  std::string address;
  std::string user;
  std::string port;
  std::vector<std::vector<std::string>> windows;  // each as words, since ssh splits what was quoted
};

void enrol(Enrolment pc);
// What to say at the login to a PC that is enrolling.
std::string answer_for_pc(const std::string& prompt);

}  // namespace cjs
