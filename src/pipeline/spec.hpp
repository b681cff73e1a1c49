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

}  // namespace cjs::pipeline
