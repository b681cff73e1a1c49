#include "replay/workload.hpp"

#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "base/text.hpp"
#include "cjs/error.hpp"

namespace cjs::replay {
namespace {

class LogFile {
 public:
  explicit LogFile(const std::string& text) { std::ofstream(path) << text; }
  ~LogFile() { std::filesystem::remove(path); }
  void compress() const { REQUIRE(std::system(fmt::format("gzip {0} && mv {0}.gz {0}", sh_quote(path)).c_str()) == 0); }

  const std::string path = std::filesystem::temp_directory_path() / (random_hex(16) + ".swf");
};

std::string swf_line(int submitted, int run, int processors, int requested) {
  return fmt::format("1 {} 0 {} {} 1.5 -1 8 {} -1 1 7 1 -1 -1 -1 -1 -1\n", submitted, run, processors, requested);
}

const std::string kLog = "; MaxProcs: 16\n" + swf_line(50, 100, 4, 200) + swf_line(60, 300, 2, 200) +
                         swf_line(55, 10, -1, -1) + swf_line(70, 0, 1, 10) + swf_line(80, 10, 17, 10);
const std::vector<LoggedJob> kJobs = {{0, 100, 200, 4, 7}, {5, 10, 10, 8, 7}, {10, 200, 200, 2, 7}};

}  // namespace

TEST_CASE("a log is sorted, overruns are cut, and jobs that never ran or do not fit are left out") {
  const Workload log = read_workload(LogFile(kLog).path);
  CHECK(log.processors == 16);
  CHECK(log.jobs == kJobs);
}

TEST_CASE("a log reads the same however it was saved") {
  const std::string text =
      GENERATE("\xEF\xBB\xBF" + kLog, replace_all(kLog, "\n", "\r\n"), replace_all(kLog, "\n", "\r"),
               replace_all(kLog, "\n", " \n\n"), replace_all(kLog, " ", "\t"), lower(kLog), std::string(trim(kLog)));
  CHECK(read_workload(LogFile(text).path).jobs == kJobs);
}

TEST_CASE("a gzipped log is read, and refused if it is cut short") {
  const LogFile file(kLog);
  file.compress();
  CHECK(read_workload(file.path).jobs == kJobs);
  std::filesystem::resize_file(file.path, std::filesystem::file_size(file.path) - 20);
  CHECK_THROWS_AS(read_workload(file.path), Error);
}

TEST_CASE("a fault in a log is reported with its line") {
  CHECK_THROWS_WITH(read_workload(LogFile(kLog + "1 2 3\n").path), Catch::Contains(".swf:7: 3 fields"));
  CHECK_THROWS_WITH(read_workload(LogFile(replace_all(kLog, " 300 ", " nan ")).path), Catch::Contains(".swf:3: 'nan'"));
  CHECK_THROWS_WITH(read_workload(LogFile(std::string(70'000, '1')).path),
                    Catch::Contains(".swf:1: the line is longer"));
  CHECK_THROWS_WITH(read_workload(LogFile("").path), Catch::Contains("no job has a run time"));
}

TEST_CASE("a damaged log gives jobs that can run, or an error") {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string text = kLog;
    for (int edit = 0; edit < 3; ++edit) text[random() % text.size()] = "0123456789-.e; \n"[random() % 16];
    try {
      const Workload log = read_workload(LogFile(text).path);
      for (const LoggedJob& job : log.jobs) {
        REQUIRE((job.submitted >= 0 && job.run > 0 && job.run <= job.requested && job.processors <= log.processors));
      }
    } catch (const Error& error) {
      REQUIRE_THAT(error.what(), Catch::Contains(".swf:"));
    }
  }
}

TEST_CASE("logs side by side end with the shortest, and a split log keeps its days of the week") {
  constexpr std::int64_t kDay = 86400;
  Workload daily{4};
  for (int day = 0; day < 31; ++day) daily.jobs.push_back({day * kDay, 1, 1, 1, day});
  CHECK(side_by_side({daily, {4, {{0}, {2 * kDay}}}})[0].jobs.size() == 3);

  const std::vector<Workload> halves = split_in_time(daily, 2);
  CHECK(halves[0].jobs.size() == 14);
  CHECK(halves[1].jobs.size() == 14);
  CHECK(halves[1].jobs.front() == LoggedJob{0, 1, 1, 1, 14});
}

}  // namespace cjs::replay
