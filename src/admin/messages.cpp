#include "admin/messages.hpp"

#include <algorithm>

#include "base/job_fields.hpp"
#include "config/window.hpp"
#include "config/yaml.hpp"

namespace cjs {

ClusterOutline Outline::cluster(const std::string& name) const {
  const auto found = std::ranges::find(clusters, name, &ClusterOutline::name);
  return found == clusters.end() ? ClusterOutline{} : *found;
}

Outline outline_of(const Config& config, Seconds time) {
  Outline outline{config.site};
  for (const ClusterConfig& cluster : config.clusters) {
    outline.clusters.push_back({cluster.name,
                                !traits_of(cluster).has_queue,
                                cluster.pool,
                                {},
                                open_for(cluster, time),
                                opens_in(cluster, time)});
    for (const Window& window : cluster.windows) outline.clusters.back().windows.push_back(to_string(window));
  }
  return outline;
}

Config read_config_texts(const std::vector<ConfigText>& files) {
  std::vector<Yaml> parsed;
  parsed.reserve(files.size());
  for (const ConfigText& file : files) parsed.push_back(Yaml::parse(file.text, file.path));
  return read_config(parsed);
}

CJS_FIELDS(ClusterOutline, name, is_host, pool, windows, open_for, opens_in)
CJS_FIELDS(Outline, site, clusters)
CJS_FIELDS(ConfigText, path, text)
CJS_FIELDS(DiscoveryRequest, files, cluster, find_kind, at_terminal, ssh_agent)
CJS_FIELDS(DiscoveryStep, prompt, echo, kind, path, survey)
CJS_FIELDS(Check, subject, outcome, text, remedy)

CJS_WIRE(Outline)
CJS_WIRE(DiscoveryRequest)
CJS_WIRE(DiscoveryStep)
CJS_WIRE(std::vector<Check>)

}  // namespace cjs
