// The attributes of a job, queue, server or node, in the forms of qstat -f.
#pragma once

#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/job.hpp"
#include "job/command_line.hpp"

namespace cjs {

struct Attribute {
  enum class Type { text, number, variables, list };
  std::string name;
  std::string member;  // "ncpus" of Resource_List.ncpus
  std::string value;
  Type type = Type::text;
  std::vector<std::pair<std::string, std::string>> items;  // what JSON shows of variables, or of a list
};

struct Record {
  std::string id;
  std::vector<Attribute> attributes;

  void add(std::string name, std::string value) { attributes.push_back({std::move(name), "", std::move(value)}); }
  void add(std::string name, std::int64_t value) { add_member(std::move(name), "", value); }
  void add_member(std::string name, std::string member, std::string value);
  void add_member(std::string name, std::string member, std::int64_t value);
  void add_unless_empty(std::string name, std::string value);
  void add_time(std::string name, Seconds time);  // unless it is 0
  void add_flag(std::string name, bool value) { add(std::move(name), value ? "True" : "False"); }
};

struct RecordFormat {
  enum class Style { wrapped, wide, dsv, json };
  Style style = Style::wrapped;
  std::string delimiter = "|";
};
// From -F, -D and -w. Throws Mistake.
RecordFormat record_format(const CommandLine& line);

struct RecordKind {
  std::string_view heading;  // "Job Id: "
  std::string_view json_key;
  std::string_view dsv_heading = heading;
  std::string_view indent = "    ";
};

// Appends records to `out` one at a time, so that a long listing is never held twice.
class RecordWriter {
 public:
  RecordWriter(std::string& out, RecordKind kind, RecordFormat format, const std::string& server, Seconds now);
  void write(const Record& record);
  void finish();

 private:
  void write_json(const Record& record);

  std::string& out_;
  RecordKind kind_;
  RecordFormat format_;
  bool empty_ = true;
};

// "Thu Dec 31 01:46:35 2026"
std::string format_time(Seconds time);

}  // namespace cjs
