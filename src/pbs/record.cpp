#include "pbs/record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/calendar.hpp"
#include "base/text.hpp"
#include "job/manual.hpp"

namespace cjs {
namespace {

// Bytes that are not UTF-8 become U+FFFD, so the document is always valid.
void append_json_string(std::string& out, const std::string& text) {
  const auto plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
  if (std::ranges::all_of(text, plain)) {
    out.append(1, '"').append(text).append(1, '"');
  } else {
    out += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

// An object laid out as OpenPBS does it, which line-by-line readers count on.
class JsonObject {
 public:
  JsonObject(std::string& out, std::size_t depth) : out_(out), depth_(depth) { out_ += '{'; }
  std::string& key(const std::string& name) {
    out_.append(std::exchange(first_, false) ? "\n" : ",\n").append(depth_ + 1, '\t');
    append_json_string(out_, name);
    return out_ += ":\t";
  }
  void close() { out_.append(1, '\n').append(depth_, '\t').append(1, '}'); }

 private:
  std::string& out_;
  std::size_t depth_;
  bool first_ = true;
};

void append_json_value(std::string& out, const Attribute& attribute) {
  if (attribute.type == Attribute::Type::number) {
    out += attribute.value;
  } else if (attribute.type == Attribute::Type::text) {
    append_json_string(out, attribute.value);
  } else if (attribute.type == Attribute::Type::list) {
    out += '[';
    for (const auto& item : attribute.items) {
      if (&item != attribute.items.data()) out += ", ";
      append_json_string(out, item.first);
    }
    out += ']';
  } else {
    JsonObject object(out, 3);
    for (const auto& [name, value] : attribute.items) append_json_string(object.key(name), value);
    object.close();
  }
}

// On one line, and harmless to a terminal.
std::string printable(const std::string& value) { return one_line(replace_all(value, "\n", "\\n")); }

std::string full_name(const Attribute& attribute) {
  return attribute.member.empty() ? attribute.name : attribute.name + "." + one_line(attribute.member);
}

// OpenPBS breaks after a comma where it can, and does not count the commas. Readers join lines at "\n\t".
void append_wrapped(std::string& out, std::string_view value, std::size_t column) {
  constexpr std::size_t kLimit = 78;
  constexpr std::size_t kTab = 8;
  for (std::size_t start = 0; start <= value.size();) {
    const std::string_view part = value.substr(start, value.find(',', start) - start);
    if (start > 0) out += ',';
    if (column + part.size() < kLimit) {
      out += part;
      column += part.size();
    } else {
      if (start > 0) {
        out += "\n\t";
        column = kTab + 1;
      }
      for (std::size_t at = 0; at < part.size(); ++at) {
        out += part[at];
        const bool mid_character = at + 1 < part.size() && (part[at + 1] & 0xc0) == 0x80;
        if (++column <= kLimit || mid_character) continue;
        out += "\n\t";
        column = kTab;
      }
    }
    start += part.size() + 1;
  }
}

}  // namespace

std::string format_time(Seconds time) {
  const std::tm parts = local_calendar(time);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a %b %e %H:%M:%S %Y", &parts)};
}

void Record::add_member(std::string name, std::string member, std::string value) {
  attributes.push_back({std::move(name), std::move(member), std::move(value)});
}

void Record::add_member(std::string name, std::string member, std::int64_t value) {
  attributes.push_back({std::move(name), std::move(member), std::to_string(value), Attribute::Type::number});
}

void Record::add_unless_empty(std::string name, std::string value) {
  if (!value.empty()) add(std::move(name), std::move(value));
}

void Record::add_time(std::string name, Seconds time) {
  if (time != 0) add(std::move(name), format_time(time));
}

RecordFormat record_format(const CommandLine& line) {
  RecordFormat format;
  if (line.has("-w") || line.has("-1")) format.style = RecordFormat::Style::wide;
  if (const Option* option = line.last("-F")) {
    const std::string name = lower(option->value);
    if (name != "json" && name != "dsv") throw Mistake::usage("", option->explain("use json or dsv"));
    format.style = name == "json" ? RecordFormat::Style::json : RecordFormat::Style::dsv;
  }
  if (const Option* option = line.last("-D")) {
    if (format.style != RecordFormat::Style::dsv) throw Mistake::usage("conflicting options.", "-D needs -F dsv");
    if (option->value.empty()) throw option->illegal("the delimiter cannot be empty");
    format.delimiter = option->value;
  }
  return format;
}

RecordWriter::RecordWriter(std::string& out, RecordKind kind, RecordFormat format, const std::string& server,
                           Seconds now)
    : out_(out), kind_(kind), format_(std::move(format)) {
  if (format_.style != RecordFormat::Style::json) return;
  JsonObject top(out_, 0);
  top.key("timestamp") += std::to_string(now);
  append_json_string(top.key("pbs_version"), std::string(kPbsVersion));
  append_json_string(top.key("pbs_server"), server);
}

void RecordWriter::write(const Record& record) {
  if (format_.style == RecordFormat::Style::json) return write_json(record);
  const bool dsv = format_.style == RecordFormat::Style::dsv;
  out_.append(dsv ? kind_.dsv_heading : kind_.heading).append(one_line(record.id));
  for (const Attribute& attribute : record.attributes) {
    const std::string name = full_name(attribute);
    const std::string value = printable(attribute.value);
    if (dsv) {
      out_ += format_.delimiter + name + "=" + replace_all(value, format_.delimiter, "\\" + format_.delimiter);
      continue;
    }
    out_.append(1, '\n').append(kind_.indent).append(name).append(" = ");
    if (format_.style == RecordFormat::Style::wide) {
      out_ += value;
    } else {
      append_wrapped(out_, value, kind_.indent.size() + name.size() + 3);
    }
  }
  out_ += dsv ? "\n" : "\n\n";
}

void RecordWriter::write_json(const Record& record) {
  out_ += std::exchange(empty_, false) ? fmt::format(",\n\t\"{}\":\t{{\n\t\t", kind_.json_key) : ",\n\t\t";
  append_json_string(out_, record.id);
  JsonObject object(out_ += ":\t", 2);
  const auto end = record.attributes.end();
  for (auto attribute = record.attributes.begin(); attribute != end;) {
    const std::string& name = attribute->name;
    object.key(name);
    if (attribute->member.empty()) {
      append_json_value(out_, *attribute++);
      continue;
    }
    JsonObject members(out_, 3);
    for (; attribute != end && attribute->name == name; ++attribute) {
      append_json_value(members.key(attribute->member), *attribute);
    }
    members.close();
  }
  object.close();
}

void RecordWriter::finish() {
  if (format_.style == RecordFormat::Style::json) out_ += empty_ ? "\n}\n" : "\n\t}\n}\n";
}

}  // namespace cjs
