
#include "daemon/config_files.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <thread>

#include "base/text.hpp"
#include "cluster/site_output.hpp"

namespace cjs {
namespace {

using engine::Milliseconds;

std::string stamp_of(const std::string& choice) {
  std::string stamp;
  for (const std::string& path : config_files(choice)) stamp += path + " " + file_stamp(path) + "\n";
  return stamp;
}

// An editor or `cp` leaves a file missing, empty or cut short for a moment. Returns the stamp once that has passed.
std::string await_saving(const std::string& choice, const std::string& last_stamp) {
  constexpr Milliseconds kEmptyForMs = 2000;
  constexpr Milliseconds kStillForMs = 50;
  const Milliseconds began = steady_milliseconds();
  while (true) {
    std::string stamp = stamp_of(choice);
    bool is_blank = false;
    bool is_written_in_place = false;
    for (const std::string& path : config_files(choice)) {
      struct stat file {};
      const bool exists = stat(path.c_str(), &file) == 0;
      const bool was_there = contains(last_stamp, path + " ") && !contains(last_stamp, path + " \n");
      const bool is_fresh = file.st_ctime >= now() - kEmptyForMs / 1000;
      // A file that is being cut loses its size before it gets a new time.
      const bool had_text = was_there && !contains(last_stamp, fmt::format("{} {} 0 ", path, file.st_ino));
      is_blank = is_blank || (exists ? file.st_size == 0 && (is_fresh || had_text) : was_there);
      is_written_in_place =
          is_written_in_place || (is_fresh && contains(last_stamp, fmt::format("{} {} ", path, file.st_ino)));
    }
    if ((!is_blank && !is_written_in_place) || steady_milliseconds() > began + kEmptyForMs) return stamp;
    std::this_thread::sleep_for(std::chrono::milliseconds(kStillForMs));
    if (!is_blank && stamp == stamp_of(choice)) return stamp;
  }
}

}  // namespace

void ConfigFiles::refresh(const std::optional<std::string>& choice) {
  const std::lock_guard lock(mutex_);
  const auto stored = [&](const char* name) { return daemon_.call([&] { return daemon_.store().setting(name); }); };
  const std::string chosen = choice ? *choice : choice_ ? *choice_ : stored("config_choice");
  if (choice_ && stamp_of(chosen) == stamp_) return;
  const std::string last_stamp = choice_ ? stamp_ : stored("config_stamp");
  choice_ = chosen;
  engine::Configured event;
  // The next save may begin while this one is being read.
  for (int tries = 0; tries == 0 || (tries < 5 && stamp_of(chosen) != stamp_); ++tries) {
    stamp_ = await_saving(chosen, last_stamp);
    event = {.choice = chosen, .is_new = stamp_ != last_stamp};
    event.error = attempt("configuration", [&] { event.config = std::make_shared<const Config>(load_config(chosen)); });
  }
  attempt("remembering the configuration", [&] {
    daemon_.call([&] {
      daemon_.step(event);
      if (event.config && event.is_new) daemon_.store().set_setting("config_stamp", stamp_);
    });
  });
}

}  // namespace cjs
