// A Stager, a submit directory and "clusters" that are shells on this machine, reached as remote ones are.
#pragma once

#include <sys/stat.h>

#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "base/system.hpp"
#include "base/text.hpp"
#include "stage/stage.hpp"

namespace cjs::test {

inline void put(const std::string& path, const std::string& content) {
  std::filesystem::create_directories(std::filesystem::path(path).parent_path());
  std::ofstream(path, std::ios::binary) << content;
}

inline std::string noise(std::size_t size, unsigned seed = 1) {
  std::mt19937_64 random(seed);
  std::string bytes;
  while (bytes.size() < size) {
    const auto word = random();
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  return bytes.substr(0, size);
}

inline unsigned mode_of(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 ? status.st_mode & 07777 : 0;
}

inline std::string names_in(const std::string& directory) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return join(names, " ");
}

// Stops a transfer, as a broken link would, once it has come so far.
inline Progress cut_at(std::int64_t bytes) {
  return [bytes](std::int64_t done, std::int64_t) {
    if (done >= bytes) throw LinkError("cut");
  };
}

// Likewise, as qdel would.
inline Progress give_up_at(std::int64_t bytes) {
  return [bytes](std::int64_t done, std::int64_t) {
    if (done >= bytes) throw Error("given up");
  };
}

class Rig {
 public:
  Rig() {
    std::filesystem::create_directories(work);
    std::filesystem::create_directories(state);
    job.workdir = work;
    job.origin["PBS_O_HOME"] = home;
    site = add_cluster("alpha", {"sh"});
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { site.link->quick("chmod -R u+rwx " + top + "; rm -rf " + top); }

  // An empty command: this machine, where files are used in place.
  Endpoint add_cluster(const std::string& name, std::vector<std::string> command, StringMap filesystems = {}) {
    config.clusters.push_back(
        {.name = name, .login = {.command = std::move(command)}, .filesystems = std::move(filesystems)});
    const auto cluster = std::make_shared<ClusterConfig>(config.clusters.back());
    // Logging in is most of a test's time, so the next test with a cluster of this name uses the link again.
    static std::map<std::string, std::shared_ptr<Link>> links;
    std::shared_ptr<Link>& link = links[name];
    if (!link) link = make_link(cluster->login);
    Endpoint added{cluster, link, top + "/" + name + " spool", top};
    std::filesystem::create_directories(added.spool);
    added.link->connect();
    return sites[name] = added;
  }

  // A new link starts with small pieces, so a transfer can be cut halfway.
  void use_new_link() { site = add_cluster("new" + random_hex(8), {"sh"}); }

  // As the core does, up to the copy's submission.
  CollectRequest prepare() {
    if (job.targets_seen.empty()) job.targets_seen = Stager::note_targets(job) + " ";
    const SentInputs sent = stager.send(config, site, job, {}, snapshot);
    notes = sent.notes;
    job.targets_seen += sent.targets_seen;
    const std::string number = std::to_string(++jobs_);
    CollectRequest request{.directory = site.spool + "/copies/" + site.config->name + "/" + number,
                           .manifest = sent.manifest,
                           .job_id = number + ".mars",
                           .job = {jobs_}};
    put(request.directory + "/inputs.sh", sent.script);
    return request;
  }

  // As the wrapper calls what inputs.sh defines.
  Reply on_node(const CollectRequest& request, const std::string& commands, const std::string& shell = "sh") {
    return site.link->quick("cd " + sh_quote(request.directory) + " && " + shell + " -c " +
                            sh_quote(". ./inputs.sh; " + commands));
  }

  // Up to the script's start.
  CollectRequest start(const std::string& shell = "sh") {
    CollectRequest request = prepare();
    const Reply reply = on_node(request, "inputs_present && build_files", shell);
    if (reply.status != 0) throw Error(reply.output + "exit status " + std::to_string(reply.status));
    return request;
  }

  // The script has ended.
  void end(CollectRequest& request, const std::string& shell = "sh") {
    request.began = true;
    request.witness = trim(on_node(request, "witness", shell).output);
    REQUIRE_THAT(request.witness, Catch::Matches("[A-Za-z0-9.-]{1,50}"));
  }

  std::string run(const CollectRequest& request, const std::string& script) {
    return shell_says("D=" + sh_quote(request.directory) + "; cd " +
                      sh_quote(path_in_job(*site.config, request.directory, job.workdir)) + " && set -e\n" + script);
  }

  Collected collect(const CollectRequest& request, const Progress& progress = {}) {
    return stager.collect(site, job, request, progress);
  }

  Collected whole_job(const std::string& script) {
    CollectRequest request = start();
    run(request, script);
    end(request);
    return collect(request);
  }

  std::string shell_says(const std::string& script) {
    const Reply reply = site.link->quick(script);
    if (reply.status != 0) throw Error(reply.output + "exit status " + std::to_string(reply.status));
    return reply.output;
  }

  std::string at_home(const std::string& name) const { return read_file(work + "/" + name); }
  std::int64_t sent() const { return site.link->status().bytes_sent; }
  std::int64_t received() const { return site.link->status().bytes_received; }

  const std::string top =
      std::filesystem::canonical(std::filesystem::temp_directory_path()) / ("cjs-stage-" + random_hex(8));
  const std::string home = top + "/home";
  const std::string work = home + "/project/run";
  const std::string state = top + "/state";
  Config config;
  std::map<std::string, Endpoint> sites;
  Endpoint site;
  JobSpec job;
  std::string snapshot;
  std::vector<std::string> notes;
  Stager stager{state, [this](const std::string& name) {
                  if (!sites.contains(name)) throw LinkError("no cluster is named " + name);
                  return sites.at(name);
                }};

 private:
  int jobs_ = 0;
};

}  // namespace cjs::test
