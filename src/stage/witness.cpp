#include "stage/witness.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "base/text.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kNamePrime = 2'147'483'647;
// Each guess has one chance in kNamePrime of passing by accident.
constexpr std::int64_t kMaxGuesses = 20'000;
constexpr std::int64_t kMaxStillWritten = 8;

// As hash() in stage_witness.sh.
std::int64_t name_hash(const std::string& name) {
  constexpr std::string_view kLetters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-";
  constexpr std::size_t kHashedLetters = 24;
  std::int64_t hash = std::ssize(name);
  for (const char letter : name.substr(name.size() - std::min(name.size(), kHashedLetters))) {
    hash = (hash * 8191 + static_cast<std::int64_t>(kLetters.find(letter) + 1)) % kNamePrime;
  }
  return hash * 48271 % kNamePrime;
}

// NFS names a removed file .nfsHEX for as long as it is open.
bool is_counted(const RemoteFile& file, Seconds since) {
  const std::string name = name_of(file.path);
  if (name.starts_with(".nfs") && name.find_first_not_of("0123456789abcdef", 4) == std::string::npos) return false;
  if (file.size == 0 && (file.path == "./stdout" || file.path == "./stderr")) return false;
  return (S_ISREG(file.mode) || S_ISDIR(file.mode) || S_ISLNK(file.mode)) &&
         std::max<Seconds>(file.modified, 0) >= since;
}

// The sums stop growing long before they could overflow, whatever a cluster says.
FileTally with_file(FileTally tally, const RemoteFile& file, Seconds since) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 60;
  const auto add = [&](std::int64_t& sum, std::int64_t more) {
    sum = std::min(std::min(sum, kLargest) + std::min(more, kLargest), kLargest);
  };
  add(tally.count, 1);
  add(tally.bytes, S_ISDIR(file.mode) ? 0 : file.size);
  add(tally.ages, std::max<Seconds>(file.modified, 0) - since);
  tally.names = (tally.names % kNamePrime + name_hash(name_of(file.path))) % kNamePrime;
  return tally;
}

// Whether some of `files` make up what `sum` lacks.
bool can_complete(const FileTally& witness, const FileTally& sum, std::span<const RemoteFile* const> files) {
  if (sum.count >= witness.count) {
    return sum.count == witness.count && sum.names == witness.names && sum.bytes >= witness.bytes &&
           sum.ages >= witness.ages;
  }
  for (std::size_t next = 0; witness.count - sum.count <= std::ssize(files) - static_cast<std::int64_t>(next); ++next) {
    if (can_complete(witness, with_file(sum, *files[next], witness.since), files.subspan(next + 1))) return true;
  }
  return false;
}

}  // namespace

std::optional<FileTally> parse_tally(std::string_view word) {
  FileTally tally;
  const std::array fields{&tally.count, &tally.bytes,   &tally.names, &tally.ages,
                          &tally.since, &tally.removed, &tally.flags};
  std::vector<std::string> parts = split(word, '.');
  if (parts.size() + 1 == fields.size()) parts.insert(parts.end() - 1, "0");  // a wrapper of format 1
  if (parts.size() != fields.size()) return std::nullopt;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const char* end = parts[index].data() + parts[index].size();
    const auto [stop, error] = std::from_chars(parts[index].data(), end, *fields.at(index), 36);
    if (error != std::errc() || stop != end || *fields.at(index) < 0) return std::nullopt;
  }
  return tally;
}

// A process that outlived the script may have added files since the witness. They are among the newest, so this looks
// for a subset of the newest files that makes the tallies agree.
bool has_all_of(const FileTally& witness, const std::vector<RemoteFile>& files, const FileTally& rest) {
  std::vector<const RemoteFile*> counted;
  for (const RemoteFile& file : files) {
    if (is_counted(file, witness.since)) counted.push_back(&file);
  }
  const std::int64_t wanted = witness.count - rest.count;
  const std::int64_t added = std::ssize(counted) - wanted;
  if (wanted < 0 || added < 0) return false;
  std::ranges::sort(counted, {},
                    [](const RemoteFile* file) { return std::pair(file->modified, file->modified_nanoseconds); });
  std::int64_t unsure = 0;
  for (std::int64_t guesses = 1; unsure < std::min(wanted, kMaxStillWritten); ++unsure) {
    guesses = guesses * (added + unsure + 1) / (unsure + 1);
    if (guesses > kMaxGuesses) break;
  }
  const auto sure = static_cast<std::size_t>(wanted - unsure);
  FileTally sum = rest;
  for (const RemoteFile* file : std::span(counted).first(sure)) sum = with_file(sum, *file, witness.since);
  return can_complete(witness, sum, std::span(counted).subspan(sure));
}

}  // namespace cjs
