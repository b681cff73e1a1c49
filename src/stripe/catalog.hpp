// The results on the servers, as far as the starts of their manifests and the sizes of their files tell.
#pragma once

#include <memory>

#include "stripe/holding.hpp"

namespace cjs::stripe {

struct Listed {
  std::optional<Manifest> manifest;
  // whole; degraded: parity makes up for a server; broken; or unfinished: it is being stored, or that was cut short.
  std::string state;
  std::vector<std::string> lacking;  // the servers that do not show all of their part
};

Listed judge(const std::vector<Holding>& holdings);

class Catalog {
 public:
  // No names: all.
  Catalog(const std::vector<std::string>& addresses, const std::vector<std::string>& names);

  // By name, with a holding for each server.
  const std::map<std::string, std::vector<Holding>>& results() const { return results_; }
  // Why each server that gave no answer did not.
  const std::vector<std::string>& failures() const { return failures_; }
  // From the servers that answered, with whatever a run that was cut short has left.
  void remove(const std::string& name);

 private:
  std::vector<std::unique_ptr<Server>> servers_;
  std::map<std::string, std::vector<Holding>> results_;
  std::vector<std::string> failures_;
};

}  // namespace cjs::stripe
