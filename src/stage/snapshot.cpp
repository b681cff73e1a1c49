#include "stage/snapshot.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/identity.hpp"
#include "stage/merge_rules.hpp"
#include "stage/paths.hpp"

namespace cjs {

const LocalFile* Snapshot::find(const std::string& path) const {
  std::call_once(is_indexed_, [&] {
    for (std::size_t part = 0; part < parts.size(); ++part) {
      if (!parts[part].links.empty()) continue;
      for (const auto& parcel : parcels[part]) {
        for (const LocalFile& file : parcel->files) index_.emplace(file.path, &file);
      }
    }
  });
  const auto found = index_.find(path);
  return found == index_.end() ? nullptr : found->second;
}

const LocalFile& Snapshot::first_of(const LocalFile& file) const {
  if (file.first_name.empty()) return file;
  const LocalFile* first = find(file.path.substr(0, file.path.size() - file.name.size()) + file.first_name);
  return first == nullptr ? file : *first;
}

std::vector<std::string> Snapshot::all_names_of(const std::set<std::string>& paths) const {
  std::map<std::string, std::vector<std::string>> others;
  for (const Parcels& of_part : parcels) {
    for (const auto& parcel : of_part) {
      if (parcel->kind != Parcel::Kind::hard_links) continue;
      for (const LocalFile& file : parcel->files) others[first_of(file).path].push_back(file.path);
    }
  }
  std::vector<std::string> names;
  for (auto& [first, group] : others) {
    group.push_back(first);
    if (std::ranges::any_of(group, [&](const std::string& path) { return paths.contains(path); }))
      names.insert(names.end(), group.begin(), group.end());
  }
  return names;
}

bool Snapshot::leaves_out(const std::string& path) const {
  const auto part =
      std::ranges::find_if(parts, [&](const Part& one) { return one.links.empty() && is_within(path, one.path); });
  return part == parts.end() ? scope.reaches(path)
                             : is_ignored_or_below(part->rules, path_below(part->origin, path), false);
}

std::string Snapshot::first_change() const {
  for (const Parcels& of_part : parcels) {
    for (const auto& parcel : of_part) {
      for (const LocalFile& file : parcel->files) {
        struct stat here {};
        if (!S_ISREG(file.mode) || !file.first_name.empty() || is_dropping(file.path)) continue;
        if (stat(file.path.c_str(), &here) != 0 || here.st_size != file.size) return file.path;
        if (file.settled && identity_of(here) == file.identity) continue;
        if (!parcel->is_pack() ? identity_of(here) != file.identity : cksum_at(file.path, file.size) != file.cksum)
          return file.path;
      }
    }
  }
  return "";
}

SnapshotRef SnapshotRef::parse(const std::string& text) {
  std::vector<std::string> words = split_words(text);
  words.resize(3);
  return {words[0], parse_integer(words[1]).value_or(0), parse_integer(words[2]).value_or(0)};
}

std::string SnapshotRef::text() const { return fmt::format("{} {} {}", id, landings, nanoseconds); }

}  // namespace cjs
