// Puts fetched files in place on this machine, without loss: neither of what is there nor of what has come.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "stage/arrival.hpp"
#include "stage/stage.hpp"

namespace cjs {

class Landing {
 public:
  Landing(const CollectRequest& request, std::string workdir, std::string state_directory)
      : request_(request), workdir_(std::move(workdir)), state_directory_(std::move(state_directory)) {}

  // Inside the submit directory, for what the job wrote to `path` but may not write there.
  LocalPlace aside(const std::string& path, const std::string& job_id = "") const;
  const std::string& owner_of(const Arrival& arrival) const {
    return arrival.job_id.empty() ? request_.job_id : arrival.job_id;
  }
  // Sets `temporary`, to the same name at every try, on the file system where the file will stay.
  void prepare(Arrival& arrival);
  // Removes what tries that were cut off have left of it, wherever on the way to its place.
  void clear_temporaries(const RemoteFile& file, const LocalPlace& place) const;
  // In the order given, and on disk when it returns. Throws Error if it may work later, as with a full disk.
  // An arrival whose name is too long for every place gets a `failure`; the others' places become where they are.
  void land(const std::vector<Arrival*>& arrivals);

  // False if it is no longer `old`, or is a directory that is not empty.
  bool remove(const LocalPlace& place, const struct stat& old);
  void flush();
  // Makes what is missing below `base`. The result lasts until the next call.
  int open_directory(const std::string& base, const std::string& path);
  // Passes over a failure of these that trying again cannot mend.
  static void unless_blocked(const std::function<void()>& work);

  // Those on a job's output, or else those on the directory's files.
  std::vector<std::string>& notes(const std::string& job_id = "") { return notes_[request_.is_bundle ? job_id : ""]; }

 private:
  // A failure to write that trying again cannot mend.
  class Blocked : public Error {
   public:
    Blocked(const std::string& message, bool is_too_long) : Error(message), is_too_long_(is_too_long) {}
    bool is_too_long() const { return is_too_long_; }

   private:
    bool is_too_long_;
  };
  [[noreturn]] static void fail(const std::string& path);

  std::string temporary_name(const RemoteFile& file, const LocalPlace& place) const;
  LocalPlace undelivered(const std::string& path, const std::string& job_id) const;
  void make_directory(const Arrival& arrival);
  void land_somewhere(Arrival& arrival);
  void put(Arrival& arrival, const LocalPlace& place);
  bool try_name(Arrival& arrival, int directory, const std::string& path);
  bool move_in(Arrival& arrival, int directory, const std::string& path, const struct stat* old);

  const CollectRequest& request_;
  std::string workdir_;
  std::string state_directory_;
  std::map<std::string, std::string> temporary_directories_;
  std::string open_path_;
  Fd open_directory_;
  std::map<std::string, unsigned> made_directories_;  // with the modes they should end up with
  std::set<std::string> changed_directories_;
  std::map<std::string, std::vector<std::string>> notes_;
};

// "NAME.993.mars" for a count of 1, "NAME.993.mars.2" for 2, and the path itself for 0.
std::string name_beside(const std::string& path, const std::string& job_id, int count);
bool has_same_content(const Arrival& arrival, const std::string& path, const struct stat& status);
// Those that it has on the cluster, without setuid, setgid and sticky bits.
void give_mode_and_time(const Arrival& arrival, const std::string& path);

}  // namespace cjs
