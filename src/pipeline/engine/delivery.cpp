#include "pipeline/engine/delivery.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/attempt.hpp"
#include "base/text.hpp"
#include "pipeline/engine/bundle.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/engine/rerun.hpp"
#include "stage/checksum.hpp"
#include "stage/disk.hpp"
#include "stage/landing.hpp"
#include "stage/manifest.hpp"
#include "stage/paths.hpp"
#include "stage/replace.hpp"

namespace cjs::pipeline {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kResultsForRate = 30;
constexpr Millis kRetryAfter = 2000;
constexpr std::string_view kArrivalSuffix = ".d";

std::string arrival_prefix(const RunRecord& run, const Spec& spec) {
  return path_from(spec.output, std::string(kPartialPrefix) + name_of(run.code) + "-");
}

bool is_there(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0) return true;
  if (errno != ENOENT && errno != ENOTDIR) throw_errno(path);
  return false;
}

void remove_arrival(const std::string& directory) {
  std::error_code left_for_the_next_start;
  fs::remove_all(directory, left_for_the_next_start);
}

// One item's result on its way into the output directory. Any part of it may be repeated.
struct Delivery {
  PendingResult pending;
  Result result;
  std::string log;
  std::vector<Product> earlier;  // the item's own, and others' that have the names it wants
  bool has_failed = false;

  // In format 1 a result was one file, which waited under a hidden name.
  bool is_single_file() const { return !pending.item.temporary.ends_with(kArrivalSuffix); }

  std::string source_of(const Product& made) const {
    if (is_single_file()) return pending.item.temporary;
    return fmt::format("{}/{}/{}", pending.item.temporary, pending.spec.segments.size(), name_of("/" + made.name));
  }

  // It has no products afterwards if its files have gone.
  void read() {
    const ItemRecord& item = pending.item;
    result = {.item = item.name};
    if (is_single_file()) {
      const std::string place = path_from(pending.spec.output, item.name);
      const std::string digest = content_digest(is_there(item.temporary) ? item.temporary : place);
      if (!digest.empty()) result.products.push_back({.name = item.name, .digest = digest});
      return;
    }
    if (!is_there(item.temporary + "/products")) return;
    const std::string folder = item.name.substr(0, item.name.rfind('/') + 1);
    for (const std::string& entry : split(read_file(item.temporary + "/products"), '\0')) {
      const std::size_t gap = entry.find(' ');
      result.products.push_back({.name = folder + entry.substr(gap + 1), .digest = entry.substr(0, gap)});
    }
    const std::vector<std::string> source = split(read_file(item.temporary + "/source"), '\n');
    result.recipe = pending.run.recipe;
    result.digest = source.at(0);
    result.stamp = source.at(1);
    log = read_file(item.temporary + "/log");
  }
};

class Deliverer {
 public:
  Deliverer(Engine& engine, std::vector<PendingResult> results) : engine_(engine) {
    for (PendingResult& pending : results) deliveries_.push_back({std::move(pending)});
  }

  void deliver() {
    for_each([](Delivery& each) { each.read(); });
    for_all([&] { flush_arrivals(); });
    for_all([&] { commit_to_landing(); });
    for_each([&](Delivery& each) { put_in_place(each); });
    for_all([&] { flush_to_disk({changed_directories_.begin(), changed_directories_.end()}); });
    for_all([&] { record_deliveries(); });
    for (const Delivery& each : deliveries_) {
      if (!each.has_failed) finished_.push_back(each.pending.item.temporary);
    }
    std::ranges::for_each(finished_, remove_arrival);
  }

 private:
  void try_later(Delivery& delivery, const std::string& cause) {
    if (std::exchange(delivery.has_failed, true)) return;
    const Guard lock(engine_.mutex);
    engine_.note_trouble(delivery.pending.run.id, cause);
    engine_.pending_results.push_back(delivery.pending);
    engine_.pending_results.back().not_before = steady_milliseconds() + kRetryAfter;
  }

  void for_each(const std::function<void(Delivery&)>& work) {
    for (Delivery& each : deliveries_) {
      try {
        if (!each.has_failed) work(each);
      } catch (const std::exception& error) {
        try_later(each, error.what());
      }
    }
  }

  void for_all(const std::function<void()>& work) {
    std::erase_if(deliveries_, [](const Delivery& each) { return each.has_failed; });
    try {
      work();
    } catch (const std::exception& error) {
      for (Delivery& each : deliveries_) try_later(each, error.what());
    }
  }

  void flush_arrivals() const {
    std::vector<std::string> paths;
    for (const Delivery& each : deliveries_) {
      if (!each.pending.move) continue;
      const std::string& directory = each.pending.item.temporary;
      for (const Member& member : members_of(directory)) paths.push_back(directory + member.below);
      paths.push_back(each.pending.spec.output);
    }
    flush_to_disk(paths);
  }

  // Otherwise the output would depend on which of two items came home first.
  std::string clash_of(const Delivery& delivery, ResultStore& results) const {
    const PendingResult& pending = delivery.pending;
    for (const Product& made : delivery.result.products) {
      std::string other;
      if (const auto claim = claims_.find(path_from(pending.spec.output, made.name)); claim != claims_.end()) {
        other = claim->second;
      } else if (const auto old = results.product(made.name); old && old->item != pending.item.name) {
        const ItemState state = engine_.store.item(pending.run.id, old->item).value_or(ItemRecord{}).state;
        if (state == ItemState::delivered || state == ItemState::unchanged) other = old->item;
      }
      // A watched input that was renamed has left its item behind.
      if (!other.empty() && is_there(path_from(pending.spec.input_directory, other))) {
        return fmt::format("it makes {}, as {} does", made.name, other);
      }
    }
    return "";
  }

  void judge(Delivery& delivery) {
    auto& [run, spec, item, move, began, not_before] = delivery.pending;
    ResultStore results = engine_.store.results(spec);
    if (move) {
      item.note = clash_of(delivery, results);
      item.state = item.note.empty() ? ItemState::landing : ItemState::set_aside;
      engine_.store.update_item(item);
      results.set_log(item.name, delivery.log);
    }
    if (item.state != ItemState::landing) return;
    delivery.earlier = results.result(item.name).value_or(Result{}).products;
    for (const Product& made : delivery.result.products) {
      claims_[path_from(spec.output, made.name)] = item.name;
      if (const auto old = results.product(made.name); old && old->item != item.name) delivery.earlier.push_back(*old);
    }
  }

  void drop_if(const std::function<bool(const PendingResult&)>& is_over) {
    std::erase_if(deliveries_, [&](const Delivery& each) {
      if (is_over(each.pending)) finished_.push_back(each.pending.item.temporary);
      return is_over(each.pending);
    });
  }

  void commit_to_landing() {
    const Guard lock(engine_.mutex);
    drop_if([&](const PendingResult& pending) { return pending.move && !engine_.board.is_current(*pending.move); });
    engine_.store.transaction([&] {
      for (Delivery& each : deliveries_) judge(each);
    });
    for (Delivery& each : deliveries_) {
      PendingResult& pending = each.pending;
      if (!std::exchange(pending.move, std::nullopt)) continue;
      engine_.board.runs.at(pending.run.id).hop.back().add(wall_clock() - pending.began);
      engine_.board.remove_item(pending.run.id, pending.item.id);
      if (pending.item.state == ItemState::landing) ++engine_.active.at(pending.run.id).landings;
    }
    drop_if([](const PendingResult& pending) { return pending.item.state != ItemState::landing; });
    engine_.poke();
  }

  // It leaves the output at one stroke, however long it takes to keep.
  void retire(const PendingResult& pending, const std::string& name) {
    const std::string path = path_from(pending.spec.output, name);
    const std::string hidden = arrival_prefix(pending.run, pending.spec) + random_hex(8);
    const std::string& leaving = rename(path.c_str(), hidden.c_str()) == 0 ? hidden : path;
    leaving_.emplace_back(leaving, name);
    if (leaving == path) keep_retired(pending.run.id);
    changed_directories_.insert(parent_of(path));
  }

  void keep_retired(RunId run) {
    const auto config = engine_.services.config();
    for (const auto& [path, name] : std::exchange(leaving_, {})) engine_.replaced.keep(run, path, name, *config);
  }

  // Format 1 knew a watched item's earlier result by a fact.
  void retire_by_fact(const PendingResult& pending) {
    const std::string path = path_from(pending.spec.output, pending.item.name);
    struct stat status {};
    if (pending.item.fact == 0 || lstat(path.c_str(), &status) != 0) return;
    if (static_cast<std::int64_t>(delivered_fact(path, status.st_mode, digest_at(path))) != pending.item.fact) return;
    if (is_there(pending.item.temporary)) retire(pending, pending.item.name);
  }

  // False if the name is taken.
  static bool move_in(const std::string& source, const std::string& path) {
    if (rename_to_free_name(source, AT_FDCWD, path)) return true;
    if (errno == EXDEV) {
      const std::string near = path_from(parent_of(path), std::string(kPartialPrefix) + digest_of(source));
      fs::remove_all(near);
      fs::copy(source, near, fs::copy_options::recursive);
      flush_to_disk({near});
      return move_in(near, path);
    }
    // One that was put in place before a crash, and has been removed since, is missed by the next run.
    if (errno == ENOENT && !is_there(source)) return true;
    if (errno != EEXIST) throw_errno(path);
    return false;
  }

  // A file that is not this pipeline's own keeps its name, unless it has the same content.
  void give_name(Delivery& delivery, Product& made) {
    const PendingResult& pending = delivery.pending;
    const std::string wanted = path_from(pending.spec.output, made.name);
    make_directories(parent_of(wanted), pending.run.umask);
    std::string path = path_from(pending.spec.output, made.path.empty() ? made.name : made.path);
    for (int count = 1; is_there(path) ? content_digest(path) != made.digest : !move_in(delivery.source_of(made), path);
         ++count) {
      path = name_beside(wanted, fmt::format("pipeline{}", pending.run.id), count);
    }
    made.path = path_below(pending.spec.output, path);
    made.stamp = stamp_of(path);
    changed_directories_.insert(parent_of(path));
  }

  void put_in_place(Delivery& delivery) {
    const PendingResult& pending = delivery.pending;
    std::vector<Product>& products = delivery.result.products;
    if (products.empty()) return;
    for (Product& old : delivery.earlier) {
      if (!is_intact(pending.spec, old)) continue;
      const auto made = std::ranges::find(products, old.name, &Product::name);
      if (made != products.end() && made->digest == old.digest && is_there(path_from(pending.spec.output, old.name))) {
        made->path = old.path;
      } else {
        retire(pending, old.path);
      }
    }
    retire_by_fact(pending);
    std::vector<std::string> notes;
    const std::string failure = attempt("delivering " + pending.item.name, [&] {
      for (Product& made : products) {
        give_name(delivery, made);
        if (made.path == made.name) continue;
        notes.push_back(fmt::format("{} was already there, so the result is {}",
                                    path_from(pending.spec.output, made.name), name_of("/" + made.path)));
      }
    });
    keep_retired(pending.run.id);
    if (!failure.empty()) throw Error(failure);
    delivery.pending.item.note = join(notes, "\n");
  }

  void count_delivery(const Delivery& delivery) {
    const RunId id = delivery.pending.run.id;
    if (!engine_.active.contains(id)) return;
    ActiveRun& run = engine_.active.at(id);
    --run.landings;
    if (delivery.result.products.empty()) {
      engine_.board.runs.at(id).at_home[delivery.pending.item.id];
      return;
    }
    run.record.last_result = wall_clock();
    if (run.record.first_result == 0) run.record.first_result = run.record.last_result;
    run.recent_results.push_back(run.record.last_result);
    if (run.recent_results.size() > kResultsForRate) run.recent_results.pop_front();
  }

  void record_deliveries() {
    const Guard lock(engine_.mutex);
    engine_.store.transaction([&] {
      for (const Delivery& each : deliveries_) {
        const bool is_lost = each.result.products.empty();
        ItemRecord item = each.pending.item;
        item.state = is_lost ? ItemState::waiting : ItemState::delivered;
        item.temporary.clear();
        item.fact = 0;
        engine_.store.update_item(item);
        if (!is_lost) engine_.store.results(each.pending.spec).put(each.result);
        engine_.save(each.pending.run.id);
      }
    });
    for (const Delivery& each : deliveries_) count_delivery(each);
    engine_.poke();
  }

  Engine& engine_;
  std::vector<Delivery> deliveries_;
  StringMap claims_;  // the item that each path is wanted for
  std::set<std::string> changed_directories_;
  std::vector<std::pair<std::string, std::string>> leaving_;  // where each retired product is, and its name
  std::vector<std::string> finished_;                         // arrival directories
};

}  // namespace

std::string arrival_directory(const RunRecord& run, const Spec& spec, const Move& move) {
  return fmt::format("{}{}{}", arrival_prefix(run, spec), move.serial, kArrivalSuffix);
}

void describe_arrival(const std::string& directory, const Spec& spec) {
  std::vector<std::string> entries;
  for (const auto& entry : fs::directory_iterator(fmt::format("{}/{}", directory, spec.segments.size()))) {
    entries.push_back(content_digest(entry.path()) + " " + entry.path().filename().native());
  }
  const std::string path = directory + "/products";
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file) throw_errno(path);
  write_all(file.get(), join(entries, std::string(1, '\0')), path);
}

void clear_arrivals(const RunRecord& run, const Spec& spec, const std::vector<ItemRecord>& landing) {
  for (const std::string& path : paths_matching(literal_glob(arrival_prefix(run, spec)) + "*")) {
    if (std::ranges::count(landing, path, &ItemRecord::temporary) == 0) remove_arrival(path);
  }
}

void deliver(Engine& engine, std::vector<PendingResult> results) { Deliverer(engine, std::move(results)).deliver(); }

void withdraw_results(Engine& engine, RunId run, const Spec& spec, const std::vector<std::string>& items) {
  const auto config = engine.services.config();
  for (const std::string& item : items) {
    Guard lock(engine.mutex);
    Result result = engine.store.results(spec).result(item).value_or(Result{});
    lock.unlock();
    for (Product& made : result.products) {
      std::string path = path_from(spec.output, made.path);
      if (is_intact(spec, made)) engine.replaced.keep(run, path, made.path, *config);
      while ((path = parent_of(path)) != spec.output && rmdir(path.c_str()) == 0) {
      }
    }
  }
  const Guard lock(engine.mutex);
  engine.store.transaction([&] {
    for (const std::string& item : items) engine.store.results(spec).forget(item);
  });
}

}  // namespace cjs::pipeline
