#pragma once

#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <random>
#include <thread>

#include "base/system.hpp"
#include "base/text.hpp"
#include "link/link.hpp"

namespace cjs::test {

// A home and a state directory of its own.
struct Sandbox {
  Sandbox() {
    std::filesystem::create_directories(home + "/bin");
    setenv("HOME", home.c_str(), 1);
    setenv("CJS_HOME", (home + "/state").c_str(), 1);
    setenv("SHELL", "/bin/sh", 1);
    unsetenv("SSH_AUTH_SOCK");
  }
  ~Sandbox() { std::filesystem::remove_all(home); }
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  std::string write(const std::string& name, const std::string& text) const {
    write_file(home + "/" + name, text, 0700);
    return home + "/" + name;
  }
  bool has(const std::string& name) const { return std::filesystem::exists(home + "/" + name); }

  const std::string home = std::filesystem::temp_directory_path() / ("cjs-link-test-" + random_hex(8));
};

inline std::shared_ptr<Link> connected(const Login& login = {}) {
  auto link = make_link(login);
  link->connect();
  return link;
}

inline bool eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 3000 && !condition(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return condition();
}

inline bool is_running(const std::string& pid) {
  try {
    return !contains(read_file("/proc/" + std::string(trim(pid)) + "/stat"), ") Z ");
  } catch (const Error&) {
    return false;
  }
}

inline std::string noise(std::size_t size, unsigned seed = 1) {
  std::minstd_rand random(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

}  // namespace cjs::test
