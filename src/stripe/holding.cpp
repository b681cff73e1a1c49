#include "stripe/holding.hpp"

#include <algorithm>

namespace cjs::stripe {
namespace {

const char* const list_script = R"sh(
list() {
  for file; do
    case $file in *[!A-Za-z0-9_.-]* | -*) continue ;; esac
    [ -f "$file" ] || continue
    say "$file" $(wc -c <"$file")
    case $file in *.manifest) show "$file"; echo; say / ;; esac
  done
}
[ -n "$name" ] || list *.manifest *.stripe *.stripe.old *.stripe.part
for one in $name; do
  list "$one.manifest" "$one.stripe" "$one".????????????????.stripe.old "$one".????????????????.stripe.part
done
say /
)sh";

// Where "NAME" ends in "NAME.stripe", "NAME.manifest" and "NAME.RUN.stripe.*"; 0 for any other file.
std::size_t name_length(const std::string& file) {
  if (ends(file, ".stripe") || ends(file, ".manifest")) return file.rfind('.');
  const std::size_t run_end = file.rfind(".stripe.");
  const bool has_run = run_end != std::string::npos && run_end > 17 && file[run_end - 17] == '.' &&
                       is_run_id(file.substr(run_end - 16, 16));
  return has_run ? run_end - 17 : 0;
}

void receive_manifest(Server& server, bool whole, Holding& holding) {
  File text = scratch_file();
  for (std::uint64_t number = 1;; ++number) {
    auto line = read_line(server.output());
    if (!line) server.fail();
    if (*line == Server::marker + "/") break;
    if (number == 1 && begins(*line, manifest_start)) holding.is_ours = true;
    if (number == 2 && begins(*line, "run ") && is_run_id(line->substr(4))) holding.named_run = line->substr(4);
    *line += '\n';
    put(text.get(), line->data(), line->size(), scratch_name);
  }
  flush(text.get(), scratch_name);
  std::rewind(text.get());
  try {
    holding.manifest = (whole ? read_manifest : read_manifest_head)(text.get());
    if (whole) holding.text = std::move(text);
  } catch (const Failure& failure) {
    holding.damage = failure.what();
  }
}

std::vector<std::optional<std::size_t>> match_servers(const Manifest& manifest, const std::vector<Holding>& holdings) {
  std::vector<std::optional<std::size_t>> places(manifest.servers.size());
  std::vector<std::size_t> others;
  std::vector<std::size_t> other_holders;
  for (std::size_t i = 0; i < holdings.size(); ++i) {
    const auto same = std::find(manifest.servers.begin(), manifest.servers.end(), holdings[i].address);
    if (same != manifest.servers.end()) {
      places[same - manifest.servers.begin()] = i;
      continue;
    }
    others.push_back(i);
    if (holdings[i].stripe_bytes(manifest.run)) other_holders.push_back(i);
  }
  // The rest are the same directories at other addresses, or stand in for lost ones. Checksums show a wrong guess.
  const auto open = std::size_t(std::count(places.begin(), places.end(), std::nullopt));
  if (other_holders.size() == open) others = other_holders;
  if (others.size() < open) return places;
  auto next = others.begin();
  for (auto& place : places) {
    if (!place) place = *next++;
  }
  return places;
}

// One of the runs that the servers have manifests of.
struct Candidate {
  const Manifest* manifest = nullptr;
  Location location;
  std::size_t lacking = 0;  // how many of its servers do not show it
  bool is_kept = false;     // a run that has not finished has set it aside, and it can be read
};

Candidate candidate_of(const Manifest& manifest, std::size_t source, const std::vector<Holding>& holdings) {
  Candidate candidate{&manifest, {source, match_servers(manifest, holdings)}};
  bool is_set_aside = false;
  for (const std::optional<std::size_t>& place : candidate.location.places) {
    if (!place || !holdings[*place].stripe_bytes(manifest.run)) ++candidate.lacking;
    if (place && holdings[*place].sizes.count(manifest.run + ".stripe.old") != 0) is_set_aside = true;
  }
  candidate.is_kept = is_set_aside && candidate.lacking <= (manifest.parity ? 1U : 0U);
  return candidate;
}

// On the same servers, the odd one out has come back from a backup. On different ones only the time tells, and an
// earlier result must not stand in for a later one whose server is down.
bool is_better(const Candidate& one, const Candidate& other) {
  if (one.is_kept != other.is_kept) return one.is_kept;
  const bool are_rivals = one.is_kept || one.manifest->servers == other.manifest->servers;
  const bool time_tells =
      one.manifest->stored != other.manifest->stored && one.manifest->stored != 0 && other.manifest->stored != 0;
  if (one.lacking != other.lacking && (are_rivals || !time_tells)) return one.lacking < other.lacking;
  return one.manifest->stored > other.manifest->stored;
}

}  // namespace

std::optional<std::uint64_t> Holding::stripe_bytes(const std::string& run) const {
  auto found = sizes.find(run + ".stripe.old");
  if (found == sizes.end() && named_run == run) found = sizes.find("stripe");
  return found == sizes.end() ? std::nullopt : std::optional(found->second);
}

std::string listing_script(bool whole_manifests) {
  return std::string(whole_manifests ? R"(show() { cat "$1"; })" : R"(show() { sed '/^crc32c /q; 99q' "$1"; })") +
         list_script;
}

std::map<std::string, Holding> read_listing(Server& server, bool whole_manifests) {
  std::map<std::string, Holding> holdings;
  for (std::string line; (line = server.answer()) != "/";) {
    const std::vector<std::string> words = pieces_of(line, ' ');
    const std::size_t length = name_length(words[0]);
    if (length == 0) continue;
    Holding& holding = holdings[words[0].substr(0, length)];
    const std::string suffix = words[0].substr(length + 1);
    holding.sizes[suffix] = parse_count(words.back()).value_or(0);
    if (suffix == "manifest") {
      receive_manifest(server, whole_manifests, holding);
    } else {
      holding.is_ours = true;
    }
  }
  return holdings;
}

std::optional<Location> locate(const std::vector<Holding>& holdings) {
  std::optional<Candidate> best;
  for (std::size_t i = 0; i < holdings.size(); ++i) {
    const std::optional<Manifest>& manifest = holdings[i].manifest;
    if (!manifest) continue;
    Candidate candidate = candidate_of(*manifest, i, holdings);
    if (!best || is_better(candidate, *best)) best = std::move(candidate);
  }
  return best ? std::optional(best->location) : std::nullopt;
}

}  // namespace cjs::stripe
