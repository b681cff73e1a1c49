#include "stage/recipe.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "embedded/stage_absent.hpp"
#include "embedded/stage_build.hpp"
#include "embedded/stage_lend.hpp"
#include "embedded/stage_list.hpp"
#include "embedded/stage_room.hpp"
#include "embedded/stage_seal.hpp"
#include "embedded/stage_witness.hpp"
#include "stage/paths.hpp"
#include "stage/pieces.hpp"

namespace cjs {
namespace {

// Smaller inputs cannot crowd out other jobs, so the free space is not checked for them.
constexpr std::int64_t kReservedBytes = 1 << 20;

std::string in_batches(const std::string& command, const std::vector<std::string>& names, const char* end) {
  std::string text;
  for (std::size_t index = 0; index < names.size(); ++index) {
    text += (index % kNamesPerCommand == 0 ? command : "") + " " + names[index];
    if ((index + 1) % kNamesPerCommand == 0 || index + 1 == names.size()) text += end;
  }
  return text;
}

// `copier` is a function of remote/stage_build.sh.
std::string unpacking(const std::string& directory, const Parcels& parcels, const char* copier) {
  std::vector<std::string> directories;
  std::vector<std::string> packs;
  std::vector<std::string> hard_links;
  std::vector<std::string> archives;
  std::string copies;
  for (const auto& parcel : parcels) {
    const LocalFile& file = parcel->files[0];
    if (parcel->kind == Parcel::Kind::archive) {
      archives.push_back(parcel->name);
    } else if (parcel->is_pack()) {
      (parcel->kind == Parcel::Kind::directories ? directories
       : parcel->kind == Parcel::Kind::pack      ? packs
                                                 : hard_links)
          .push_back(parcel->name);
    } else {
      copies += fmt::format("{} {} {} {:o} {} || exit\n", copier, parcel->name, sh_quote(directory + "/" + file.name),
                            (file.mode & 0777) | S_IRUSR, touch_time(file.modified));
    }
  }
  const auto unpack = [&](const std::vector<std::string>& names) {
    return in_batches("stage_unpack " + sh_quote(directory), names, " || exit\n");
  };
  for (const std::string& name : archives) copies += unpack({name});  // tar stops at the end of one
  copies += unpack(hard_links);
  const std::string first =
      directories.empty() ? ""
                          : in_batches("stage_unpack_directories " + sh_quote(directory), directories, " || exit\n");
  // Making files is mostly waiting for the file system, so many are made by several tars at once.
  constexpr std::ptrdiff_t kTars = 4;
  const std::ptrdiff_t count = std::ssize(packs);
  if (count < 4 * kTars) return first + unpack(packs) + copies;
  std::string text = first + "set --\n";
  for (std::ptrdiff_t tar = 0; tar < kTars; ++tar) {
    const std::vector share(packs.begin() + count * tar / kTars, packs.begin() + count * (tar + 1) / kTars);
    text += "(\n" + unpack(share) + ") &\nset -- \"$@\" $!\n";
  }
  return text + "stage_await \"$@\" || exit\n" + copies;
}

std::string sum_of(const Parcel& parcel) { return parcel.cksum.substr(0, parcel.cksum.find(' ')) + "." + parcel.name; }

std::string sh_function(const char* name, const std::string& lines) {
  return fmt::format("{}() {{\n{}:\n}}\n", name, lines);
}

}  // namespace

std::string data_set_script(const std::string& cache, const std::string& directory, const Parcels& parcels) {
  std::vector<std::string> sums;
  std::set<std::string> parents{directory + ".new"};
  for (const auto& parcel : parcels) {
    sums.push_back(sum_of(*parcel));
    if (!parcel->is_pack()) parents.insert(parent_of(directory + ".new/" + parcel->files[0].name));
  }
  return fmt::format("stage_cache={}\nstage_begin_data_set {} || exit\n{}{}stage_end_data_set {}\n", sh_quote(cache),
                     sh_quote(directory) + " " + sh_words({parents.begin(), parents.end()}),
                     in_batches("stage_intact", sums, "\n"), unpacking(directory + ".new", parcels, "stage_share"),
                     sh_quote(directory));
}

void Recipe::unpack(const std::string& directory, const Parcels& parcels) {
  make_directory(directory);
  unpacking_ += unpacking(directory, parcels, "stage_copy");
  for (const auto& parcel : parcels) {
    cached_.push_back(parcel->name);
    sums_.push_back(sum_of(*parcel));
    if (!parcel->files[0].is_sparse) bytes_ += parcel->size;
  }
}

void Recipe::write_script(const std::string& path, const std::string& text) {
  make_directory(path_in_build(parent_of(path)));
  placing_ +=
      fmt::format("printf %s {0} >{1} && chmod u+x {1} || exit\n", sh_quote(text), sh_quote(path_in_build(path)));
}

void Recipe::link(const std::string& target, const std::string& path) {
  placing_ += fmt::format("stage_link {} || exit\n", sh_words({target, path_in_build(path)}));
}

void Recipe::make_empty_directory(const std::string& path) {
  placing_ += fmt::format("[ -d {0} ] || mkdir -p {0} || exit\n", sh_quote(path_in_build(path)));
}

void Recipe::set_bait(Seconds oldest, std::int64_t largest) {
  const std::string bait = path_in_build("/" + std::string(kBaitName));
  make_directory(bait + "/empty");
  baiting_ = fmt::format("stage_bait {} {} {} {} || exit\n", bait, touch_time(oldest), touch_time(kTimeOfDirectories),
                         largest);
}

void Recipe::require(const std::string& path, const Kept& kept) {
  const std::string words = kept.tally.empty() ? sh_quote(path) : sh_words({path, kept.tally});
  present_ += "stage_whole " + words + "\n";
  checks_ += "stage_whole " + words + "\n";
  if (contains(kept.seal, ".")) checks_ += "stage_intact_copy " + sh_words({path, kept.seal}) + "\n";
}

void Recipe::copy(const std::string& path, const std::string& item, std::int64_t bytes) {
  make_directory(item.substr(0, item.rfind('/')));
  placing_ += fmt::format("cp -RHp {} || exit\n", sh_words({path, item}));
  bytes_ += bytes;
}

void Recipe::stage_in(const std::string& item, const JobPath& target) {
  if (target.mirrored) {
    placing_ += fmt::format("stage_move {} || exit\n", sh_words({item, path_in_build(target.path)}));
    return;
  }
  const std::string words = sh_words({target.path, users_directory(target.path)});
  lending_ += fmt::format("stage_lend {} {} || return\n", sh_quote(item), words);
  returning_ += fmt::format("stage_return {}\n", words);
}

void Recipe::stage_out(std::size_t index, const JobPath& source, bool is_witnessed) {
  noting_ += fmt::format("stage_note {} {}{} || return\n", index, source.mirrored ? "\"$PWD\"/files" : "",
                         sh_quote(source.path));
  if (is_witnessed) witnessed_.push_back(source.path);
}

// stage_prune.sh reads the lines that start with stage_cached, and takes the line of build_files as the list's end.
std::string Recipe::script() const {
  std::string text = fmt::format("{}\n{}{}witness() {{ stage_witness {}; }}\n", file_facts_script(),
                                 embedded::stage_list, embedded::stage_witness, sh_words(witnessed_));
  if (directories_.empty() && present_.empty() && noting_.empty()) {
    return text + "inputs_present() { :; }\nbuild_files() { :; }\n";
  }
  const std::int64_t kilobytes = bytes_ < kReservedBytes ? 0 : bytes_ / 1024;
  text.append(embedded::stage_absent).append(embedded::stage_build);
  if (!present_.empty()) text += embedded::stage_seal;
  if (!lending_.empty()) text += embedded::stage_lend;
  if (kilobytes != 0) text += embedded::stage_room;
  const std::string making =
      directories_.empty() ? "" : "mkdir -p " + sh_words({directories_.begin(), directories_.end()}) + " || exit\n";
  return text +
         fmt::format("stage_cache={}\ninputs_present() (\n{}{}:\n)\n", sh_quote(cache_),
                     in_batches("stage_cached", cached_, "\n"), present_) +
         sh_function("stage_check", in_batches("stage_intact", sums_, "\n") + checks_) +
         sh_function("stage_make", making + baiting_ + unpacking_ + placing_) +
         sh_function("stage_lend_all", lending_) + sh_function("stage_return_all", returning_) +
         sh_function("stage_note_all", noting_) + fmt::format("build_files() {{ stage_build {}; }}\n", kilobytes);
}

}  // namespace cjs
