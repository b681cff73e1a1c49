// What has been found so far, while a job's script is followed from statement to statement.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "software/description.hpp"
#include "software/statements.hpp"

namespace cjs {

class Uses {
 public:
  // A directory on the script's PATH. An environment there is used once something is run from it.
  struct OnPath {
    std::string prefix;
    bool is_exported = false;  // it is there from the job's start
  };
  using Number = std::optional<std::size_t>;

  // `parents` is of the job that submits this one, if `job.reach` says that one does. Nothing is run for such a job,
  // and it gets only environments that its parent has, or that lie in its directory.
  Uses(const JobSpec& job, const Software& parents);

  const JobSpec& job;
  Software software;
  StringMap aliases;  // for JobSpec::aliases
  std::vector<OnPath> path;
  std::string reading;  // the path of a script that the job's own runs; empty while that itself is read

  EnvironmentUse& operator[](std::size_t number) { return software.uses.at(number); }
  bool is_environment(const std::string& prefix);
  void pass_by(const std::string& prefix) { environments_[prefix] = false; }

  Number use(const std::string& prefix);
  Number use(const OnPath& entry);
  // One that `make` makes here, and returns the prefix of.
  Number use_made(const std::string& recipe, const std::string& project, const std::function<std::string()>& make);
  // The script names `prefix` + `part`, which is to lead into the environment.
  void use_at(const Statement& statement, const Mention& mention, const std::string& prefix, const std::string& part);

  // "job.sh, line 3"
  std::string place(const Statement& statement) const;
  bool is_csh() const;
  bool can_edit(const Statement& statement) const;
  // The first edit of a word stands.
  void edit(std::vector<ScriptEdit>& edits, std::size_t begin, std::size_t end, std::string text);
  // For a path in an environment.
  static std::string word_for(std::size_t number, const std::string& below);

 private:
  const Software& parents_;
  std::map<std::string, bool> environments_;
  std::map<std::string, bool> spelt_out_;
  std::set<std::size_t> edited_;
};

// All before the path's last /bin, or nothing.
std::string above_bin(const std::string& path);
// Whether the script spells the path out, so that an alias can lead it into the copy.
bool is_spelt_out(const JobSpec& job, const std::string& path);
void add_once(std::vector<std::string>& list, const std::string& item);

}  // namespace cjs
