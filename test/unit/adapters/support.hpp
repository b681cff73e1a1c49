#pragma once

#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <cstdio>
#include <filesystem>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/adapter.hpp"
#include "config/config.hpp"

namespace cjs::test {

using Words = std::vector<std::string>;
using Kind = SubmitResult::Kind;

inline const std::string kToken = "cjs-1a2b3c4d-993-7-2";
inline constexpr std::int64_t kGiB = std::int64_t{1} << 30;
inline const std::vector<ClusterKind> kAllKinds{ClusterKind::pbspro, ClusterKind::torque, ClusterKind::nqsv,
                                                ClusterKind::nqs,    ClusterKind::slurm,  ClusterKind::host};

inline std::unique_ptr<Adapter> adapter_of(ClusterKind kind) { return make_adapter({.kind = kind}); }

inline Reply run_shell(const std::string& script, const std::string& shell = "sh") {
  FILE* pipe = popen((shell + " -c " + sh_quote(script) + " 2>&1").c_str(), "r");
  std::string output = read_all(fileno(pipe), shell, 1 << 24);
  const int status = pclose(pipe);
  return {WEXITSTATUS(status), output};
}

// The replies to the commands in a recording that begin with `start`.
inline std::vector<Reply> replies_in(const std::string& name, const std::string& start) {
  std::vector<Reply> replies;
  bool wanted = false;
  for (const std::string& line : split(read_file(CJS_TEST_DIR "/recordings/" + name + ".txt"), '\n')) {
    if (line.starts_with("cmd|") && (wanted = (line + "\n").starts_with("cmd|" + start))) replies.emplace_back();
    if (wanted && (line.starts_with("out|") || line.starts_with("err|")))
      replies.back().output += line.substr(4) + "\n";
    if (wanted && line.starts_with("rc|")) replies.back().status = std::stoi(line.substr(3));
  }
  REQUIRE(!replies.empty());
  return replies;
}

// A copy's directory, with a name that needs quoting.
struct CopyDirectory {
  CopyDirectory() {
    std::filesystem::create_directories(path);
    write_file(path + "/batch", "");
  }
  ~CopyDirectory() { std::filesystem::remove_all(spool); }

  std::string spool = std::filesystem::temp_directory_path() / ("cjs it's $x " + random_hex(8));
  std::string path = spool + "/" + kToken;
};

}  // namespace cjs::test
