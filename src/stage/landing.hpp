// Puts fetched files in place on this machine, without loss: neither of what is there nor of what has come.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "stage/arrival.hpp"
#include "stage/manifest.hpp"
#include "stage/stage.hpp"
#include "stage/targets.hpp"

namespace cjs {

class Landing {
 public:
  // An interim landing adds to `manifest` what it delivers.
  Landing(const CollectRequest& request, std::string workdir, std::string state_directory, Manifest& manifest,
          Targets targets = Targets());

  // Inside the submit directory, for what the job wrote to `path` but may not write there.
  LocalPlace aside(const std::string& path) const;
  // Sets `temporary`, to the same name at every try, on the file system where the file will stay.
  void prepare(Arrival& arrival);
  // Makes an output file hold that of the job's earlier run too.
  void append_to_earlier(Arrival& arrival);
  // In the order given, and on disk when it returns. Throws Error if it may work later, as with a full disk.
  // An arrival whose name is too long for every place gets a `failure`; the others' places become where they are.
  void land(const std::vector<Arrival*>& arrivals);

  std::vector<std::string>& notes() { return notes_; }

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

  LocalPlace undelivered(const std::string& path) const;
  std::string beside(const std::string& path, int count) const;
  int open_directory(const std::string& base, const std::string& path);
  void make_directory(const Arrival& arrival);
  void land_somewhere(Arrival& arrival);
  void put(Arrival& arrival, const LocalPlace& place);
  bool try_name(Arrival& arrival, int directory, const std::string& path, LocalPlace::Replaces replaces);
  bool move_in(Arrival& arrival, int directory, const std::string& path, const struct stat* old);
  bool is_input_as_given(const Arrival& arrival) const;

  const CollectRequest& request_;
  std::string workdir_;
  std::string state_directory_;
  Manifest& manifest_;
  Targets targets_;
  std::map<std::string, std::string> temporary_directories_;
  std::string open_path_;
  Fd open_directory_;
  std::map<std::string, unsigned> made_directories_;  // with the modes they should end up with
  std::set<std::string> changed_directories_;
  std::set<std::string> landed_;
  std::vector<std::string> notes_;
};

// Adds the content of the file `from` to the end of the file `to`.
void append_file(const std::string& from, const std::string& to);

}  // namespace cjs
