// With remote/stage_cache.sh. A parcel grows in cache/part, where a later try finds it, and moves up once its checksum
// is right.
#include "stage/cache.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "stage/checksum.hpp"
#include "stage/returned.hpp"
#include "stage/scripts.hpp"

namespace cjs {
namespace {

constexpr std::int64_t kCommitBytes = 256 << 20;
constexpr int kDamagedStatus = 3;

using Slot = std::shared_ptr<const Parcel>*;

std::string part_of(const Parcel& parcel) {
  return parcel.is_pack() ? parcel.name : fmt::format("{:x}", parcel.files[0].identity);
}

class CacheFiller {
 public:
  CacheFiller(const Endpoint& endpoint, SavedFiles& saved, PruneGuard& lease, Meter& meter)
      : endpoint_(endpoint),
        cache_(cache_directory(endpoint)),
        saved_(saved),
        lease_(lease),
        meter_(meter),
        queue_(*endpoint.link) {}

  // Touches those that are cached, so that pruning sees them as recently used.
  std::vector<Slot> missing_among(std::vector<Slot> slots) {
    std::map<std::int64_t, int> of_size;
    std::set<std::string> patterns;
    std::vector<std::string> needed;
    ParcelSizes named;
    for (const Slot slot : slots) {
      if (const auto sums = (*slot)->name.empty() ? saved_.sums_of((*slot)->files[0].identity) : std::nullopt) {
        note_read(slot, *sums, true);
      }
      const Parcel& parcel = **slot;
      needed.push_back(parcel.name.empty() ? fmt::format("cache/{}*", parcel.size) : "cache/" + parcel.name);
      needed.push_back("cache/part/" + part_of(parcel));
      patterns.insert(parcel.name.empty() ? fmt::format("{}-*", parcel.size) : parcel.name);
      ++of_size[parcel.size];
      named[parcel.name] = parcel.size;
    }
    lease_.add(needed);
    const bool are_all_named = !named.empty() && !named.contains("");
    if (are_all_named && were_just_found(endpoint_, named)) return {};
    sizes_.clear();
    ask_sizes({patterns.begin(), patterns.end()});
    if (are_all_named)
      note_looked_for(endpoint_, named, std::ranges::all_of(slots, [&](Slot slot) { return is_cached(**slot); }));
    use_archives(slots);
    // Hashing a large file first pays only if it may be cached already or equal another: that is, if a size matches.
    for (const Slot slot : slots) {
      if (!(*slot)->name.empty()) continue;
      const std::string prefix = fmt::format("{}-", (*slot)->size);
      const auto next = sizes_.lower_bound(prefix);
      if (of_size[(*slot)->size] > 1 || (next != sizes_.end() && next->first.starts_with(prefix))) read_large(slot);
    }
    std::erase_if(slots, [&](Slot slot) { return is_cached(**slot); });
    return slots;
  }

  // False if something arrived damaged; it has then been removed.
  bool send(const std::vector<Slot>& slots) {
    for (const Slot slot : slots) meter_.expect((*slot)->size);
    require_room(slots);
    bool intact = true;
    for (const Slot slot : slots) {
      if (is_cached(**slot)) {
        meter_.advance((*slot)->size);
      } else if ((*slot)->is_pack()) {
        send_pack(**slot);
      } else {
        send_large(slot);
      }
      if (sent_.size() >= kNamesPerCommand || sent_bytes_ >= kCommitBytes) intact &= commit();
    }
    return commit() && intact;
  }

  void remove_parts(const std::vector<Slot>& slots) const {
    std::string names;
    for (const Slot slot : slots) names += " " + part_of(**slot);
    clear_up_after_pieces(endpoint_, stage_script("stage_cache_drop " + sh_words({cache_, names})));
  }

 private:
  struct Sent {
    std::string part;
    std::string name;
    std::string cksum;
  };

  std::int64_t size_there(const std::string& name) const {
    const auto found = sizes_.find(name);
    return found == sizes_.end() ? -1 : found->second;
  }
  bool is_cached(const Parcel& parcel) const { return size_there(parcel.name) == parcel.size; }

  // See stage/returned.hpp.
  void use_archives(const std::vector<Slot>& slots) {
    std::map<Slot, Parcel> archives;
    std::vector<std::string> names;
    for (const Slot slot : slots) {
      if ((*slot)->kind != Parcel::Kind::pack || is_cached(**slot)) continue;
      const auto sums = saved_.sums_of(archive_key(endpoint_, **slot));
      if (!sums) continue;
      archives[slot] = {Parcel::Kind::archive, (*slot)->files, sums->name,
                        parse_integer(split_words(sums->cksum).back()).value_or(0), sums->cksum};
      names.push_back(sums->name);
      lease_.add({"cache/" + sums->name});
    }
    ask_sizes(names);
    for (auto& [slot, archive] : archives) {
      if (is_cached(archive)) *slot = std::make_shared<const Parcel>(std::move(archive));
    }
  }

  void ask_sizes(const std::vector<std::string>& patterns) {
    for (auto first = patterns.begin(); first != patterns.end();) {
      const auto last = first + std::min<std::ptrdiff_t>(kNamesPerCommand, patterns.end() - first);
      const std::string arguments =
          sh_words({cache_, join({first, last}, " "), first == patterns.begin() ? "part/*" : ""});
      queue_.add(stage_script("stage_cache_list " + arguments), "", [this](Reply reply) {
        for (const std::string& line : split(output_of(std::move(reply), "cannot use " + cache_), '\n')) {
          const std::vector<std::string> words = split_words(line);
          if (words.size() != 5 || words[4].size() < 4) continue;
          sizes_[words[4].substr(2, words[4].size() - 4)] = parse_integer(words[1]).value_or(-1);
        }
      });
      first = last;
    }
    queue_.finish();
  }

  // Any failed write counts as NoRoom: not every file system or tool reports a full disk in words that we know.
  void require_written(Reply reply) const {
    try {
      output_of(std::move(reply), "cannot write to " + cache_);
    } catch (const Error& error) {
      throw NoRoom(error.what());
    }
  }

  // An upload that cannot fit would fill the disk under running jobs before it failed. A small one saves the round
  // trip.
  void require_room(const std::vector<Slot>& slots) {
    constexpr std::int64_t kSmallBytes = 1 << 20;
    std::map<std::string, std::int64_t> sizes;  // equal files cross once
    for (const Slot slot : slots) {
      const Parcel& parcel = **slot;
      if (parcel.is_pack() || !parcel.files[0].is_sparse)
        sizes[parcel.name.empty() ? part_of(parcel) : parcel.name] = parcel.size;
    }
    std::int64_t bytes = 0;
    for (const auto& [part, size] : sizes) bytes += size;
    if (bytes < kSmallBytes) return;
    queue_.add(stage_script("stage_cache_room " + sh_words({cache_, std::to_string(bytes / 1024)})), "",
               [this](Reply reply) { require_written(std::move(reply)); });
    queue_.finish();
  }

  std::function<void(Reply)> on_written(const std::string& bytes) {
    return [this, count = std::ssize(bytes)](Reply reply) {
      require_written(std::move(reply));
      meter_.advance(count);
    };
  }

  void write_piece(const std::string& part, std::int64_t offset, std::string bytes) {
    auto handle = on_written(bytes);
    queue_.store(cache_ + "/part/" + part, offset, std::move(bytes), std::move(handle));
  }

  std::int64_t bytes_there(const std::string& part, std::int64_t size) {
    const std::int64_t there = std::max<std::int64_t>(size_there("part/" + part), 0);
    const std::int64_t kept = there >= size ? size : resume_offset(there);
    meter_.advance(kept);
    return kept;
  }

  void send_pack(const Parcel& pack) {
    std::string bytes = saved_.bytes_of(pack);
    note_sent(pack, pack.name);
    std::int64_t offset = bytes_there(pack.name, pack.size);
    if (offset == 0 && bytes.size() <= endpoint_.link->piece_bytes()) {
      if (bundle_bytes_ + bytes.size() > endpoint_.link->piece_bytes()) send_bundle();
      bundle_bytes_ += bytes.size();
      bundle_.push_back({pack.name, std::move(bytes)});
      return;
    }
    while (offset < pack.size) {
      const std::size_t count = endpoint_.link->piece_bytes();
      write_piece(pack.name, offset, bytes.substr(offset, count));
      offset += static_cast<std::int64_t>(count);
    }
  }

  // Packs share a piece, since starting its processes costs more than a pack's bytes do on a fast line.
  void send_bundle() {
    if (bundle_.size() == 1) write_piece(bundle_[0].name, 0, std::move(bundle_[0].content));
    if (bundle_.size() > 1) {
      std::string tar = tar_of(bundle_);
      const std::string script = stage_script("stage_cache_receive " + sh_quote(cache_));
      auto handle = on_written(tar);
      queue_.add(script, std::move(tar), std::move(handle));
    }
    bundle_.clear();
    bundle_bytes_ = 0;
  }

  void note_read(Slot slot, const Sums& sums, bool is_known) {
    Parcel named = **slot;
    is_known ? name_large(named, sums.name, sums.cksum) : saved_.note_read(named, sums);
    *slot = std::make_shared<const Parcel>(std::move(named));
  }

  void read_large(Slot slot) {
    SumMaker maker;
    read_blocks(saved_.open_large(**slot).get(), (*slot)->size, (*slot)->files[0].path, [&](std::string_view block) {
      maker.add(block);
      meter_.advance(0);
    });
    note_read(slot, maker.finish(), false);
  }

  void send_large(Slot slot) {
    const LocalFile file = (*slot)->files[0];
    const Fd input = saved_.open_large(**slot);
    const std::string part = part_of(**slot);
    SumMaker maker;
    read_blocks(input.get(), bytes_there(part, file.size), file.path,
                [&](std::string_view block) { maker.add(block); });
    while (maker.size() < file.size) {
      const std::int64_t offset = maker.size();
      std::string bytes =
          read_some(input.get(), std::min<std::size_t>(endpoint_.link->piece_bytes(), file.size - offset), file.path);
      if (bytes.empty()) break;
      maker.add(bytes);
      if (file.is_sparse) {
        write_around_holes(part, offset, bytes, maker.size() == file.size);
      } else {
        write_piece(part, offset, std::move(bytes));
      }
    }
    note_read(slot, maker.finish(), false);
    lease_.add({"cache/" + (*slot)->name});
    note_sent(**slot, part);
  }

  // The last block is always written, for the file to have its size.
  void write_around_holes(const std::string& part, std::int64_t offset, std::string_view bytes, bool is_last) {
    const auto is_hole_at = [&](std::int64_t at) {
      return !(is_last && at + kBlockBytes >= std::ssize(bytes)) && is_all_zero(bytes.substr(at, kBlockBytes));
    };
    for (std::int64_t start = 0, end = 0; start < std::ssize(bytes); start = end) {
      const bool is_hole = is_hole_at(start);
      while (end < std::ssize(bytes) && is_hole_at(end) == is_hole) end += kBlockBytes;
      const std::string_view run = bytes.substr(start, end - start);
      is_hole ? meter_.advance(std::ssize(run)) : write_piece(part, offset + start, std::string(run));
    }
  }

  void note_sent(const Parcel& parcel, const std::string& part) {
    sent_.push_back({part, parcel.name, parcel.cksum});
    sent_bytes_ += parcel.size;
    sizes_[parcel.name] = parcel.size;
  }

  bool commit() {
    send_bundle();
    if (sent_.empty()) return true;
    std::string parts;
    std::string expected;
    std::string packs;
    std::string moves;
    for (const Sent& sent : std::exchange(sent_, {})) {
      parts += " " + sent.part;
      expected += (expected.empty() ? "" : "\n") + sent.cksum + " " + sent.part;
      if (sent.part == sent.name) packs += " " + sent.part;
      if (sent.part != sent.name) moves += " " + sh_words({sent.part, sent.name});
    }
    const std::string script = stage_script("stage_cache_commit " + sh_words({cache_, parts, expected, packs}) + moves);
    // A small job's check follows its pieces down the line, without a round trip in between.
    const std::int64_t bytes = std::exchange(sent_bytes_, 0);
    if (bytes > kQuickBytes) queue_.finish();
    Reply reply = meter_.await(start_sized(endpoint_, script, bytes));
    queue_.finish();
    if (reply.status == kDamagedStatus) return false;
    require_written(std::move(reply));
    return true;
  }

  const Endpoint& endpoint_;
  std::string cache_;
  SavedFiles& saved_;
  PruneGuard& lease_;
  Meter& meter_;
  PieceQueue queue_;
  std::map<std::string, std::int64_t> sizes_;
  std::vector<PackedFile> bundle_;
  std::size_t bundle_bytes_ = 0;
  std::vector<Sent> sent_;
  std::int64_t sent_bytes_ = 0;
};

}  // namespace

void fill_cache(const Endpoint& endpoint, const std::vector<Parcels*>& shipments, SavedFiles& saved,
                NamedLocks& senders, PruneGuard& lease, Meter& meter) {
  std::vector<Slot> parcels;
  for (Parcels* shipment : shipments) {
    for (auto& parcel : *shipment) parcels.push_back(&parcel);
  }
  CacheFiller filler(endpoint, saved, lease, meter);
  const std::uint64_t releases = senders.releases();
  parcels = filler.missing_among(std::move(parcels));
  if (parcels.empty()) return;
  std::vector<std::string> names;
  names.reserve(parcels.size());
  for (const Slot slot : parcels) {
    names.push_back(spool_key(endpoint) + " " + ((*slot)->is_pack() ? (*slot)->name : std::to_string((*slot)->size)));
  }
  const NamedLocks::Hold hold(senders, std::move(names), [&] { meter.advance(0); });
  if (senders.releases() != releases) parcels = filler.missing_among(std::move(parcels));
  try {
    // A part left by an interrupted transfer may be corrupt, so a wrong checksum gets a second try from the start.
    if (filler.send(parcels) || filler.send(filler.missing_among(parcels))) return;
  } catch (const NoRoom&) {
    filler.remove_parts(parcels);
    throw;
  } catch (const InputsChanged&) {
    filler.remove_parts(parcels);
    throw;
  } catch (...) {
    if (meter.is_given_up()) filler.remove_parts(parcels);
    throw;
  }
  throw Error("inputs arrived damaged in " + cache_directory(endpoint));
}

}  // namespace cjs
