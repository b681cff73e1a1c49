// The verbs of admin/extension.cpp.
//   rows       Nothing -> std::vector<JobRow>, of unfinished jobs
//   discover   DiscoveryRequest -> DiscoveryStep, repeated while it has a prompt, each answered with a string
//   outline    Nothing -> Outline
//   check      a cluster's name -> std::vector<Check>
#pragma once

#include <string>
#include <vector>

#include "cjs/adapter.hpp"
#include "config/config.hpp"

namespace cjs {

struct ClusterOutline {
  std::string name;
  bool is_host = false;
  std::string pool;
  std::vector<std::string> windows;
  std::optional<Seconds> open_for;
  std::optional<Seconds> opens_in;
};

// What the views need of the configuration that the core is using, which cron or a typing mistake may hide from them.
struct Outline {
  std::string site;
  std::vector<ClusterOutline> clusters;

  ClusterOutline cluster(const std::string& name) const;  // empty if there is none
};
Outline outline_of(const Config& config, Seconds time);

struct ConfigText {
  std::string path;
  std::string text;
};
Config read_config_texts(const std::vector<ConfigText>& files);

struct DiscoveryRequest {
  std::vector<ConfigText> files;  // as they would be, with what the user has said of the new cluster
  std::string cluster;
  bool find_kind = true;
  bool at_terminal = false;
  std::string ssh_agent;
};

struct DiscoveryStep {
  std::string prompt;  // if not empty, the rest is still to come
  bool echo = false;
  std::string kind;
  std::string path;
  Survey survey;
};

struct Check {
  enum class Outcome { ok, note, failed };
  std::string subject;
  Outcome outcome = Outcome::ok;
  std::string text;
  std::string remedy;
};

}  // namespace cjs
