// Reading the YAML files that users write. Every mistake is thrown as Error("FILE:LINE: KEY: cause").
//
//   Yaml::load(path).read({
//       {"name", [&](const Yaml& value) { step.name = value.text(); }},
//       {"tries", [&](const Yaml& value) { step.tries = value.integer(1, 100); }},
//   });
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cjs/job.hpp"

namespace cjs {

// A value, and where it was written. Aliases and `<<` are already expanded; no map has a key twice.
struct Yaml {
  enum class Kind { empty, scalar, list, map };
  using Fields = std::vector<std::pair<std::string, std::function<void(const Yaml&)>>>;

  Kind kind = Kind::empty;
  std::string key;  // in its map; a list's items have the list's
  std::string scalar;
  std::vector<Yaml> children;
  std::string file;
  int line = 1;
  int column = 0;     // of the key, from 0
  bool flow = false;  // written in [] or {}

  // Up to 4 MB, and 500,000 values.
  static Yaml load(const std::string& path);
  static Yaml parse(const std::string& text, const std::string& file);

  [[noreturn]] void fail(const std::string& cause) const;

  // Hands each key's value to its field, in the file's order. Letter case does not matter; other keys are mistakes.
  void read(const Fields& fields) const;
  const Yaml* find(std::string_view name) const;
  const Yaml& require(std::string_view name) const;

  const std::vector<Yaml>& entries() const;  // of a map, each with its `key`
  std::vector<Yaml> items() const;           // of a list; anything else is a list of one

  std::string text() const;   // one line, not empty
  std::string lines() const;  // any number of them, such as a script
  std::vector<std::string> texts() const;
  StringMap text_map() const;  // values may be empty
  std::size_t choice(const std::vector<std::string>& words) const;
  bool boolean() const;
  std::int64_t integer(std::int64_t least = 0, std::int64_t most = std::numeric_limits<std::int32_t>::max()) const;
  Seconds duration(Seconds least = 0) const;  // 90, 90s, 5m, 1h30m, 7d or 01:30:00
  std::int64_t bytes() const;                 // 4096, 20GB or 1.5 GiB
};

// "90s", "1h30m" or "01:30:00".
std::optional<Seconds> parse_duration_text(std::string_view text);

}  // namespace cjs
