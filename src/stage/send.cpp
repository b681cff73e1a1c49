// Fills the cluster's cache, and writes the sh that makes a job's files from it (with remote/stage_build.sh).
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <list>

#include "base/text.hpp"
#include "embedded/stage_build.hpp"
#include "embedded/stage_list.hpp"
#include "stage/cache.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"
#include "stage/workshop.hpp"

namespace cjs {
namespace {

class Sender {
 public:
  Sender(Workshop& shop, const Config& config, const Site& site, const JobSpec& job, const Progress& progress)
      : shop_(shop), config_(config), site_(site), cluster_(*site.config), job_(job), progress_(progress) {}

  SentInputs send() {
    manifest_.scope = scope_of(config_, cluster_, job_, shop_.state_directory);
    for (const StagedFile& file : job_.stage_out) manifest_.stage_out.push_back(store_of_output(file));
    for (const std::string& root : manifest_.scope.roots) {
      add_tree(root, "files" + root, walk_root(config_, cluster_, job_, manifest_.scope, root));
    }
    for (const std::string& directory : {job_.workdir, job_.start_dir}) {
      if (!directory.empty() && !used_in_place(cluster_, directory)) directories_.insert("files" + directory);
    }
    for (std::size_t index = 0; index < job_.stage_in.size(); ++index) add_stage_in(index);
    std::vector<Parcel*> parcels;
    for (Shipment& shipment : shipments_) {
      for (Parcel& parcel : shipment.parcels) parcels.push_back(&parcel);
    }
    fill_cache(site_, parcels, shop_.packer, shop_.senders, meter_);
    for (const Parcel* parcel : parcels) {
      manifest_.facts.insert(parcel->facts.begin(), parcel->facts.end());
      for (const std::string& path : parcel->unread) notes_.push_back(path + " was not sent: it cannot be read");
      if (!parcel->is_void) cached_.push_back(parcel->name);
    }
    return {script(), format_manifest(manifest_), std::move(notes_)};
  }

 private:
  struct Shipment {
    std::string directory;  // from the copy's
    Tree tree;
    std::vector<Parcel> parcels;
  };

  // What is for this machine's own paths is put there by this process, which is more careful than a cluster's cp.
  StagedFile store_of_output(const StagedFile& file) const {
    if (file.cluster.empty() && used_in_place(cluster_, file.path)) return file;
    return nearest_store(config_, cluster_, file);
  }

  void add_tree(const std::string& top, const std::string& directory, Tree tree) {
    Shipment& shipment = shipments_.emplace_back(Shipment{directory, std::move(tree)});
    shipment.parcels = shop_.packer.divide(top, shipment.tree, meter_);
    notes_.insert(notes_.end(), shipment.tree.notes.begin(), shipment.tree.notes.end());
    directories_.insert(directory);
  }

  void add_stage_in(std::size_t index) {
    const StagedFile& asked = job_.stage_in[index];
    const std::string directory = fmt::format("stage.in.{}", index);
    const std::string item = directory + "/" + kStagedName;
    const JobPath target = stage_in_path(manifest_.scope, cluster_, job_, asked);
    const bool in_spool = !asked.path.starts_with('/');
    const StagedFile store = in_spool ? asked : nearest_store(config_, cluster_, asked);
    if (store.cluster.empty()) {
      add_tree(store.path, directory, walk_stage_in(config_, store.path, shop_.state_directory));
    } else {
      const std::string source = in_spool ? bring_intermediate(store) : bring_remote(asked, store);
      present_ += fmt::format("[ -e {0} ] || stage_fail {0}' has gone'\n", sh_quote(source));
      if (!target.mirrored && source == target.path) return;
      directories_.insert(directory);
      placing_ += fmt::format("cp -RHp {} {} || exit\n", sh_quote(source), item);
    }
    placing_ += target.mirrored ? fmt::format("stage_move {} {} || exit\n", item, sh_quote("files" + target.path))
                                : fmt::format("stage_lend {} {} || exit\n", item,
                                              sh_words({target.path, users_directory(target.path)}));
  }

  std::string bring_intermediate(const StagedFile& store) {
    notes_.push_back(shop_.bring_intermediate(config_, site_, store, progress_));
    return path_from(site_.spool, store.path);
  }

  // Another cluster's file is cached under a name that changes with it.
  std::string bring_remote(const StagedFile& asked, const StagedFile& store) {
    std::string path = path_from("/", store.path);
    const std::string name = (asked.cluster.empty() ? "" : asked.cluster + ":") + asked.path;
    const StageRefused absent("cannot stage in " + name + ": No such file or directory");
    if (store.cluster == cluster_.name) {
      if (!exists_at(site_, path)) throw StageRefused(absent);
      const bool own = asked.cluster == cluster_.name || (asked.cluster.empty() && used_in_place(cluster_, path));
      if (!own || !asked.cluster.empty()) {
        notes_.push_back(route_note(name, cluster_.name, {own ? MoveRoute::none : MoveRoute::filesystem}));
      }
      return path;
    }
    std::string copy;
    Workshop::involving(store.cluster, [&] {
      const Site source = shop_.find_site(store.cluster);
      const std::string facts =
          output_of(run_listing(*source.link, "list_named " + sh_quote(path)), "cannot stage in " + name);
      if (facts.empty()) throw StageRefused(absent);
      cached_.push_back("r-" + digest_of(store.cluster + ":" + facts));
      const std::string directory = cache_directory(site_) + "/" + cached_.back();
      copy = directory + "/" + kStagedName;
      site_.link->quick(
          fmt::format("mkdir -p {0} {1}/part && touch {0}", sh_quote(directory), sh_quote(cache_directory(site_))));
      notes_.push_back(route_note(name, cluster_.name, shop_.copy_once({source, path}, {site_, copy}, progress_)));
    });
    return copy;
  }

  static std::string in_batches(const std::string& command, const std::vector<std::string>& names, const char* end) {
    std::string text;
    for (std::size_t index = 0; index < names.size(); ++index) {
      text += (index % kNamesPerCommand == 0 ? command : "") + " " + names[index];
      if ((index + 1) % kNamesPerCommand == 0 || index + 1 == names.size()) text += end;
    }
    return text;
  }

  static std::string unpacking(const Shipment& shipment) {
    std::vector<std::string> directories;
    std::vector<std::string> packs;
    std::string copies;
    for (const Parcel& parcel : shipment.parcels) {
      const LocalFile& file = *parcel.files[0];
      if (parcel.is_void) continue;
      if (parcel.is_pack) {
        (S_ISDIR(file.mode) ? directories : packs).push_back(parcel.name);
      } else {
        copies += fmt::format("stage_copy {} {} {:o} {} || exit\n", parcel.name,
                              sh_quote(shipment.directory + "/" + file.name), (file.mode & 0777) | S_IRUSR,
                              touch_time(file.modified));
      }
    }
    const auto unpack = [&](const std::vector<std::string>& names) {
      return in_batches("stage_unpack " + sh_quote(shipment.directory), names, " || exit\n");
    };
    // Making files is mostly waiting for the file system, so many are made by several tars at once.
    constexpr std::ptrdiff_t kTars = 4;
    const std::ptrdiff_t count = std::ssize(packs);
    if (count < 4 * kTars) {
      directories.insert(directories.end(), packs.begin(), packs.end());
      return unpack(directories) + copies;
    }
    std::string text = unpack(directories) + "set --\n";
    for (std::ptrdiff_t tar = 0; tar < kTars; ++tar) {
      const std::vector share(packs.begin() + count * tar / kTars, packs.begin() + count * (tar + 1) / kTars);
      text += "(\n" + unpack(share) + ") &\nset -- \"$@\" $!\n";
    }
    return text + "stage_await \"$@\" || exit\n" + copies;
  }

  std::string script() const {
    std::string build;
    if (!directories_.empty()) {
      build = "mkdir -p " + sh_words({directories_.begin(), directories_.end()}) + " || exit\n";
    }
    for (const Shipment& shipment : shipments_) build += unpacking(shipment);
    build += placing_;
    for (std::size_t index = 0; index < job_.stage_out.size(); ++index) {
      const JobPath source = stage_out_path(manifest_.scope, cluster_, job_, job_.stage_out[index]);
      build += fmt::format("list_named {}{} >stage.out.{}.before\n", source.mirrored ? "\"$PWD\"/files" : "",
                           sh_quote(source.path), index);
    }
    if (build.empty() && present_.empty()) return "inputs_present() { :; }\nbuild_files() { :; }\n";
    // prune_cache reads the lines that start with stage_cached.
    return fmt::format(
        "{}\n{}{}stage_cache={}\ninputs_present() (\n{}{}:\n)\nbuild_files() (\nstage_begin\n{}stage_end\n)\n",
        file_facts_script(), embedded::stage_list, embedded::stage_build, sh_quote(cache_directory(site_)),
        in_batches("stage_cached", cached_, "\n"), present_, build);
  }

  Workshop& shop_;
  const Config& config_;
  const Site& site_;
  const ClusterConfig& cluster_;
  const JobSpec& job_;
  const Progress& progress_;
  Meter meter_{progress_};
  Manifest manifest_;
  std::list<Shipment> shipments_;
  std::set<std::string> directories_;
  std::vector<std::string> cached_;
  std::string present_;
  std::string placing_;
  std::vector<std::string> notes_;
};

}  // namespace

SentInputs send_inputs(Workshop& shop, const Config& config, const Site& site, const JobSpec& job,
                       const Progress& progress) {
  return Sender(shop, config, site, job, progress).send();
}

}  // namespace cjs
