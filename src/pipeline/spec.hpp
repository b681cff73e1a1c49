// A pipeline's file as a value. docs/pipelines.md describes each key.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"

namespace cjs::pipeline {

struct Segment {
  std::string name;
  std::string command;
  std::vector<std::string> pinned;  // its only PCs; empty: it takes PCs from the pool
  std::size_t count = 1;            // how many of the pool it starts with
  std::int64_t cpus = 1;            // of a PC's slots, for one item
  Seconds timeout = 0;
};

struct Spec {
  std::string file;
  std::string directory;  // the file's, where the code is
  std::string input_directory;
  std::string input_pattern;  // from there; what it matches is an item's name
  std::string output;
  std::vector<std::string> code;  // absolute; empty: all of the directory
  std::string pool;
  std::string account;
  bool watch = false;
  Seconds settle = 5;
  std::size_t buffer = 2;
  std::int64_t tries = 3;
  std::vector<Segment> segments;
};

// `file` is absolute. Throws Error with file, line and cause; with a `config`, also if that lacks the PCs.
Spec parse_spec(const std::string& text, const std::string& file, const Config* config);
// The PCs for segments that name none.
std::vector<std::string> pool_of(const Spec& spec, const Config& config);
// All that it may use.
std::vector<std::string> pcs_of(const Spec& spec, const std::vector<std::string>& pool);
// How many of the segment's items a PC computes at once. One that is too small gives an item all it has.
std::int64_t items_at_once(const Segment& segment, std::int64_t slots);

}  // namespace cjs::pipeline
