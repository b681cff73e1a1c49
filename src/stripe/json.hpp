// As much JSON as the reports need.
#pragma once

#include "stripe/io.hpp"

namespace cjs::stripe {

inline std::string json_string(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    quoted += c < ' ' || c == '"' || c == '\\' ? "\\u" + hex(c, 4) : std::string(1, char(c));
  }
  return quoted + "\"";
}

template <class Items, class ToJson>
std::string json_list(const Items& items, ToJson to_json) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + to_json(item);
  return "[" + text + "]";
}

class JsonObject {
 public:
  void add_raw(const char* key, const std::string& value) {
    text_ += (text_.empty() ? "" : ", ") + json_string(key) + ": " + value;
  }
  void add(const char* key, const std::string& value) { add_raw(key, json_string(value)); }
  void add(const char* key, std::uint64_t value) { add_raw(key, std::to_string(value)); }
  void add(const char* key, const std::vector<std::uint64_t>& values) {
    add_raw(key, json_list(values, [](std::uint64_t value) { return std::to_string(value); }));
  }
  void add_seconds(const char* key, double value) { add_raw(key, std::to_string(value)); }
  std::string text() const { return "{" + text_ + "}"; }

 private:
  std::string text_;
};

}  // namespace cjs::stripe
