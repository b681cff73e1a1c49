// The user's configuration, and what editing does to it.
#include "test/simulation/user.hpp"

namespace cjs::simulation {

void User::write_configuration(std::deque<Site>& sites) {
  first_config_ = {.server = "sim", .unattended_start = !world_.one_in(3), .max_copies = world_.below(3)};
  if (theme_ == Theme::packing && !world_.one_in(3)) first_config_.unattended_start = true;
  if (theme_ == Theme::passing) first_config_.max_copies = 0;
  for (Site& site : sites) {
    if (site.name == "local") continue;
    ClusterConfig cluster{
        .name = site.name, .kind = site.is_host ? ClusterKind::host : ClusterKind::pbspro, .spool = site.name + ":"};
    cluster.login.ssh = site.name;
    cluster.poll = 2 + world_.below(10);
    cluster.gate_timeout = site.gate_timeout / 1000;
    if (site.is_host) cluster.slots = site.slots = 1 + world_.below(2);
    if (!site.is_host && theme_ != Theme::passing && world_.one_in(2))
      cluster.max_queued = site.max_queued = 1 + world_.below(2);
    if (world_.one_in(8)) cluster.submits_per_minute = 20;
    if (theme_ == Theme::packing) cluster.max_allocations = 1 + world_.below(2);
    if (theme_ == Theme::packing && world_.one_in(8)) cluster.pack_up_to = 0;
    first_config_.clusters.push_back(cluster);
  }
  save(first_config_);
}

void User::save(const Config& config) { core_.configure({.config = std::make_shared<const Config>(config)}); }

// Each edit starts from the first configuration, and so undoes the last.
void User::edit_configuration() {
  if (referee_.restore_is_unseen) return;  // it could hide the marks, which alone tell of that
  referee_.was_reconfigured = true;
  Config config = first_config_;
  const auto cluster = world_.any_of(config.clusters);
  const auto edit = [&](const char* what) { world_.trace("CONFIGURATION of {}: {}", cluster->name, what); };
  switch (world_.below(9)) {
    case 0:
      edit("a typo, so that the file cannot be read");
      return core_.configure({.error = "config.yaml:3: a mistake"});
    case 1:
      edit("a typo in its address");
      cluster->login.ssh = "nowhere";
      break;
    case 2:
      edit("removed");
      config.clusters.erase(cluster);
      break;
    case 3:
      edit("renamed");
      cluster->name += "2";
      break;
    case 4:
      edit("another address");
      cluster->login.ssh += ".new";
      break;
    case 5:
      edit("another spool");
      cluster->spool += "scratch";
      break;
    case 6:
      edit("another setting");
      ++cluster->max_queued;
      break;
    case 7:
      edit("the file is empty");
      config.clusters.clear();
      break;
    case 8:
      edit("the address of another cluster");
      cluster->login.ssh = world_.any_of(first_config_.clusters)->login.ssh;
      break;
    default:
      edit("as at first");
  }
  // As load_config() does.
  if (config.clusters.empty()) config.clusters.push_back({.name = "local", .spool = "local:", .poll = 2});
  save(config);
}

void User::mend_configuration() {
  if (referee_.was_reconfigured) save(first_config_);
}

}  // namespace cjs::simulation
