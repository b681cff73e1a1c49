#include "pbs/tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "job/submission.hpp"
#include "job/values.hpp"
#include "pbs/job_record.hpp"

namespace cjs {
namespace {

constexpr std::size_t kWideId = 30;
constexpr std::string_view kBlank = " -- ";

struct Character {
  std::size_t bytes = 1;
  std::size_t columns = 1;
};

// Of UTF-8. Hangul, the CJK scripts and emoji take two columns.
Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  Character character{.columns = (lead >= 0xe3 && lead <= 0xed) || lead >= 0xf0 ? 2U : 1U};
  while (lead >= 0xc0 && character.bytes < text.size() && (text[character.bytes] & 0xc0) == 0x80) ++character.bytes;
  return character;
}

// Without the server's name; 0 if there are no rows.
std::size_t longest_id(const Listing& rows) {
  std::size_t longest = 0;
  rows.for_each([&](const JobRow& row) { longest = std::max(longest, to_string(row.id, "").size()); });
  return longest;
}

// Scripts feed this column to qdel, so it grows rather than cut an id, as far as the wide table's would.
std::size_t id_width(const PbsCall& call, std::size_t longest, std::size_t usual) {
  longest += call.server_name.size();
  return longest > kWideId ? usual : std::max(longest, usual);
}

bool ran_itself(const JobRow& row) { return row.started != 0 && !row.id.is_array(); }

std::string percent_done(PbsCall& call, const JobRow& row) {
  std::optional<std::int64_t> percent;
  if (row.id.is_array()) {
    const auto job = call.server.details(row.id);
    const ArrayProgress array = job ? job->array.value_or(ArrayProgress{}) : ArrayProgress{};
    if (const auto total = array.queued + array.running + array.finished) percent = 100 * array.finished / total;
  } else if (row.started != 0 && row.walltime > 0) {
    percent = 100 * elapsed_of(row, call.now) / row.walltime;
  }
  return percent ? fmt::format("{} ", *percent) : "-- ";
}

std::string memory_cell(std::int64_t bytes, const TableOptions& options) {
  if (bytes == 0) return std::string(kBlank);
  if (options.gigabytes) return format_size({bytes, std::int64_t{1} << 30});
  if (options.megawords) return format_size({bytes, std::int64_t{8} << 20});
  return short_size(bytes);
}

std::string hours_and_minutes(Seconds duration) { return format_duration(duration).substr(0, 5); }

const StartEstimate* estimate_for(JobId id, const TableOptions& options) {
  if (options.estimates == nullptr) return nullptr;
  const auto found = options.estimates->find(id);
  return found == options.estimates->end() ? nullptr : &found->second;
}

void append_remarks(PbsCall& call, JobId id, const TableOptions& options) {
  const auto job = call.server.details(id);
  const auto or_blank = [](const std::string& text) { return text.empty() ? std::string(kBlank) : one_line(text); };
  std::string& out = call.printout.out;
  if (options.nodes) out += (options.one_line ? " " : "\n   ") + or_blank(job ? exec_host_of(*job) : "");
  if (options.comments) out += (options.one_line ? "    " : "\n   ") + or_blank(job ? job->comment : "");
}

}  // namespace

std::string cell(std::string_view text, std::size_t width) {
  std::string result = one_line(text);
  std::ranges::replace(result, ' ', '_');
  Character whole{0, 0};
  Character before_mark{0, 0};
  while (whole.bytes < result.size() && whole.columns <= width) {
    const Character next = first_character(std::string_view(result).substr(whole.bytes));
    whole = {whole.bytes + next.bytes, whole.columns + next.columns};
    if (whole.columns < width) before_mark = whole;
  }
  if (whole.columns <= width) return result.append(width - whole.columns, ' ');
  return result.erase(before_mark.bytes).append(1, '*').append(width - before_mark.columns - 1, ' ');
}

std::string short_size(std::int64_t bytes) {
  constexpr std::int64_t kPetabyte = std::int64_t{1} << 50;
  Size size = exact_size(bytes);
  while (size.unit < kPetabyte && (bytes + size.unit - 1) / size.unit > 9999) size.unit *= 1024;
  return format_size(size);
}

void print_plain_table(PbsCall& call, const Listing& rows, const TableOptions& options) {
  const std::size_t longest = longest_id(rows);
  if (longest == 0) return;
  const std::size_t ids = options.wide ? kWideId : id_width(call, longest, 17);
  const std::size_t names = options.wide ? 15 : 16;
  const std::string rule(names, '-');
  std::string& out = call.printout.out;
  out += fmt::format("{:<{}} {:<{}} {:<{}}  {} S Queue\n", "Job id", ids, "Name", names, "User", names,
                     options.percent ? " % done " : "Time Use");
  out +=
      fmt::format("{}  {} {}  -------- - {}\n", std::string(ids - 1, '-'), rule, rule, options.wide ? rule : "-----");

  const std::string short_server = call.server_name.substr(0, call.server_name.find('.'));
  rows.for_each([&](const JobRow& row) {
    std::string id = call.id_text(row.id);
    if (id.size() > ids) id = to_string(row.id, short_server);
    const std::string used = options.percent   ? percent_done(call, row)
                             : ran_itself(row) ? format_duration(row.cpu_used)
                                               : "0";
    out += fmt::format("{} {} {} {:>9} {} {}\n", cell(id, ids), cell(row.name, names), cell(row.owner, names), used,
                       row.state, cell(row.queue, names));
    call.send_if_full();
  });
}

void print_sized_table(PbsCall& call, const Listing& rows, const TableOptions& options) {
  const std::size_t longest = longest_id(rows);
  if (longest == 0) return;
  const bool wide = options.wide;
  const std::vector<std::size_t> widths =
      wide ? std::vector<std::size_t>{kWideId, 15, 15, 15, 8, 4, 5}
           : std::vector<std::size_t>{id_width(call, longest, 15), 8, 8, 10, 6, 3, 3};
  const std::vector<std::string_view> titles{"Job ID", "Username", "Queue", "Jobname", "SessID", "NDS", "TSK"};
  std::string heading;
  std::string rule;
  for (std::size_t column = 0; column < widths.size(); ++column) {
    heading += fmt::format("{:<{}} ", titles[column], widths[column]);
    rule += std::string(widths[column], '-') + " ";
  }
  std::string& out = call.printout.out;
  out += fmt::format("\n{}: \n", call.server_name);
  if (options.estimates != nullptr) out += fmt::format("{:{}}Est\n", "", heading.size() + 15);
  out += fmt::format("{:{}}Req'd  Req'd   {}\n", "", heading.size(), options.estimates != nullptr ? "Start" : "Elap");
  out += heading + "Memory Time  S Time\n" + rule + "------ ----- - -----\n";

  rows.for_each([&](const JobRow& row) {
    const std::string blank(kBlank);
    const StartEstimate* estimate = estimate_for(row.id, options);
    const std::string elapsed = options.estimates != nullptr
                                    ? estimate_cell(estimate != nullptr ? estimate->time : 0, call.now)
                                : ran_itself(row) ? hours_and_minutes(elapsed_of(row, call.now))
                                                  : blank;
    out += fmt::format("{} {} {} {} {:>{}} {:>{}} {:>{}} {:>6} {:>5} {} {:>5}", cell(call.id_text(row.id), widths[0]),
                       cell(row.owner, widths[1]), cell(row.queue, widths[2]), cell(row.name, widths[3]), blank,
                       widths[4], row.nodes, widths[5], row.cpus, widths[6], memory_cell(row.memory_bytes, options),
                       row.walltime > 0 ? hours_and_minutes(row.walltime) : blank, row.state, elapsed);
    if (options.nodes || options.comments) append_remarks(call, row.id, options);
    if (estimate != nullptr) out += (options.one_line ? "    " : "\n   ") + estimate_words(*estimate, call.now);
    out += '\n';
    call.send_if_full();
  });
}

}  // namespace cjs
