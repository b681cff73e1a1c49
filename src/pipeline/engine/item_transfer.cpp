// Carries one file: from home to a PC, from PC to PC, or home.
//
// A result is delivered once because the store says `landing` between its being whole on disk here and its getting its
// name. After a crash, such an item is not computed again: its temporary file is put in place, or has been.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/linux.hpp"
#include "base/text.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/engine/inputs.hpp"
#include "stage/disk.hpp"
#include "stage/fetch.hpp"
#include "stage/landing.hpp"
#include "stage/manifest.hpp"
#include "stage/paths.hpp"

namespace cjs::pipeline {
namespace {

constexpr std::size_t kResultsForRate = 30;

// One item's result on its way into the output directory.
struct Delivery {
  Delivery(const RunRecord& run, const Spec& spec, const ItemRecord& item)
      : request{.directory = fmt::format("{} {}", run.code, item.id),
                .job_id = fmt::format("pipeline{}", run.id),
                .new_version = "the result"},
        landing(request, spec.output, state_directory()),
        arrival{.remote = {.path = "./out/" + name_of("/" + item.name)},
                .place = {spec.output, path_from(spec.output, item.name)}} {
    // The result had better wait than land somewhere else.
    const std::string directory = parent_of(arrival.place.path);
    make_directories(directory, run.umask);
    if (access((directory + "/.").c_str(), W_OK) != 0) throw_errno(directory);
  }

  CollectRequest request;
  Landing landing;
  Arrival arrival;
};

void put_on_disk(const std::string& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || (fsync(file.get()) != 0 && errno != EINVAL)) throw_errno(path);
}

void put_in_place(const RunRecord& run, const Spec& spec, ItemRecord& item) {
  Delivery delivery(run, spec, item);
  struct stat status {};
  if (lstat(item.temporary.c_str(), &status) != 0) {
    if (errno != ENOENT) throw_errno(item.temporary);
    if (lstat(delivery.arrival.place.path.c_str(), &status) != 0) {
      item.note = "its result came home before a crash, and is no longer in the output directory";
    }
    return;
  }
  delivery.arrival.temporary = item.temporary;
  delivery.arrival.remote.mode = status.st_mode;
  delivery.arrival.remote.modified = now();
  // An item that has changed replaces its own earlier result, under whichever name that has, and no other file.
  const auto fact_at = [](const std::string& path, unsigned mode) {
    return static_cast<std::int64_t>(delivered_fact(path, mode, digest_at(path)));
  };
  const std::string wanted = delivery.arrival.place.path;
  for (int count = 0; item.fact != 0 && !delivery.arrival.replaced; ++count) {
    const std::string path = name_beside(wanted, delivery.request.job_id, count);
    if (lstat(path.c_str(), &status) != 0) break;
    if (fact_at(path, status.st_mode) != item.fact) continue;
    delivery.arrival.place.path = path;
    delivery.arrival.replaced = status;
  }
  delivery.landing.land({&delivery.arrival});
  if (!delivery.arrival.failure.empty()) throw Error(item.name + ": " + delivery.arrival.failure);
  unlink(item.temporary.c_str());
  item.note = join(delivery.landing.notes(), "\n");
  const std::string& landed = delivery.arrival.place.path;
  if (run.state == RunState::watching && lstat(landed.c_str(), &status) == 0)
    item.fact = fact_at(landed, status.st_mode);
}

void record_delivery(Engine& engine, RunId id, ItemRecord item) {
  const Guard lock(engine.mutex);
  item.state = ItemState::delivered;
  item.temporary.clear();
  const auto run = engine.active.find(id);
  if (run == engine.active.end()) return engine.store.update_item(item);
  RunRecord& record = run->second.record;
  record.last_result = wall_clock();
  if (record.first_result == 0) record.first_result = record.last_result;
  engine.store.transaction([&] {
    engine.store.update_item(item);
    engine.save(id);
  });
  run->second.recent_results.push_back(record.last_result);
  if (run->second.recent_results.size() > kResultsForRate) run->second.recent_results.pop_front();
  --run->second.landings;
  engine.poke();
}

class ItemTransfer {
 public:
  ItemTransfer(Engine& engine, const Move& move) : engine_(engine), move_(move) {}

  void transfer_item() {
    std::string error;
    try {
      if (begin() && (move_.to ? bring_to_pc() : bring_home())) return;
    } catch (const LinkError& failure) {
      error = failure.what();
      fault_ = Fault::none;  // the PC's monitor will notice
    } catch (const std::exception& failure) {
      error = failure.what();
      if (from_ && source_has_gone()) fault_ = Fault::source;
    }
    const Guard lock(engine_.mutex);
    if (!error.empty() && engine_.board.is_current(move_)) engine_.note_trouble(move_.run, error);
    engine_.board.move_failed(move_, fault_, wall_clock());
    engine_.poke();
  }

 private:
  bool begin() {
    const Guard lock(engine_.mutex);
    if (!engine_.board.is_current(move_)) return false;
    run_ = engine_.active.at(move_.run).record;
    spec_ = engine_.board.runs.at(move_.run).spec;
    item_ = engine_.store.item(move_.item);
    input_ = path_from(spec_.input_directory, item_.name);
    if (move_.from) from_ = engine_.pc_status.at(move_.from->pc).remote;
    if (move_.to) to_ = engine_.pc_status.at(move_.to->pc).remote;
    return true;
  }

  void stop_if_overtaken() const {
    const Guard lock(engine_.mutex);
    if (!engine_.board.is_current(move_)) throw Error("no longer needed");
  }

  RemotePath source() const {
    if (from_) {
      return move_.is_retry() ? from_->input_of(move_.from->step, item_.name)
                              : from_->result_of(move_.from->step, item_.name);
    }
    engine_.home_link->connect();
    const ClusterConfig home{.name = short_host_name(), .filesystems = engine_.services.config()->filesystems};
    return {{std::make_shared<ClusterConfig>(home), engine_.home_link, engine_.directory, home_directory()}, input_};
  }

  bool source_has_gone() const {
    try {
      return !exists_at(from_->endpoint(), source().path);
    } catch (const Error&) {
      return false;
    }
  }

  // A file that has changed is a new item, which takes this one's place.
  bool input_has_changed(const std::string& stamp) {
    if (stamp.empty() || stamp == item_.stamp) return false;
    const Guard lock(engine_.mutex);
    if (engine_.board.is_current(move_)) engine_.offer(move_.run, {{item_.name, stamp}});
    return true;
  }

  bool input_is_ready() {
    const std::string stamp = stamp_of(input_);
    if (input_has_changed(stamp)) return false;
    if (!stamp.empty() && access(input_.c_str(), R_OK) == 0) {
      if (is_being_written(input_)) throw Error(item_.name + " is still being written");
      return true;
    }
    if (access(spec_.input_directory.c_str(), X_OK) != 0) throw_errno(spec_.input_directory);
    // A failing disk or a stale mount says nothing about the item.
    if (access(input_.c_str(), R_OK) != 0 && errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP) {
      throw_errno(input_);
    }
    const Guard lock(engine_.mutex);
    if (!engine_.board.is_current(move_)) return false;
    item_.state = ItemState::set_aside;
    item_.note = stamp.empty() ? "its input has gone" : "its input cannot be read";
    // Writers often give a file another name when it is whole.
    stamp.empty() && spec_.watch ? engine_.store.remove_item(item_.id) : engine_.store.update_item(item_);
    engine_.board.remove_item(move_.run, move_.item);
    return false;
  }

  void add_spans() {
    const Millis time = wall_clock();
    if (from_) engine_.add_span(move_.run, {move_.from->pc, move_.from->step.segment, Activity::send, began_, time});
    if (to_) engine_.add_span(move_.run, {move_.to->pc, move_.to->step.segment, Activity::receive, began_, time});
  }

  bool bring_to_pc() {
    const Step& step = move_.to->step;
    if (!from_ && !input_is_ready()) return false;
    const RemotePath from = source();
    fault_ = Fault::destination;
    const Moved moved = engine_.mover.copy(from, to_->input_of(step, item_.name), progress_);
    fault_ = Fault::none;
    if (!from_ && !input_is_ready()) return false;
    stop_if_overtaken();
    const auto open = open_for(*to_->endpoint().config, now());
    if (open == 0) return false;
    fault_ = Fault::destination;
    to_->start(step, item_, run_, spec_.segments[step.segment], open);

    const Guard lock(engine_.mutex);
    if (engine_.board.is_current(move_) && from_ && !move_.is_retry()) {
      engine_.active.at(move_.run).methods[step.segment] = describe(moved.method);
    }
    add_spans();
    engine_.board.moved(move_, wall_clock());
    engine_.poke();
    return true;
  }

  void fetch(Arrival& arrival) {
    const Reply facts = from_->endpoint().link->quick("file_facts " + sh_quote(source().path));
    const std::vector<RemoteFile> files = parse_listing(output_of(facts, item_.name))[0].files;
    if (files.size() != 1 || !S_ISREG(files[0].mode)) {
      fault_ = Fault::source;
      throw Error("the result of " + item_.name + " has gone from " + move_.from->pc);
    }
    arrival.remote.mode = files[0].mode;
    arrival.remote.size = files[0].size;
    Meter meter(progress_);
    fetch_arrivals(from_->endpoint(), from_->directory_of(move_.from->step), {&arrival}, meter);
    if (!arrival.failure.empty()) throw Error("the result of " + item_.name + ": " + arrival.failure);
    put_on_disk(arrival.temporary);
    put_on_disk(parent_of(arrival.temporary));
    chmod(arrival.temporary.c_str(), (arrival.remote.mode & 0777) | S_IRUSR);
  }

  void commit_to_landing() {
    const Guard lock(engine_.mutex);
    if (!engine_.board.is_current(move_)) throw Error("no longer needed");
    item_.state = ItemState::landing;
    item_.note.clear();
    engine_.store.update_item(item_);
    add_spans();
    engine_.board.runs.at(move_.run).hop.back().add(wall_clock() - began_);
    engine_.board.remove_item(move_.run, move_.item);
    ++engine_.active.at(move_.run).landings;
    engine_.poke();
  }

  bool bring_home() {
    // A try that has been overtaken may still be writing to the same temporary file.
    const NamedLocks::Hold hold(engine_.deliveries, {std::to_string(item_.id)}, [&] { stop_if_overtaken(); });
    stop_if_overtaken();
    Delivery delivery(run_, spec_, item_);
    delivery.landing.prepare(delivery.arrival);
    item_.temporary = delivery.arrival.temporary;
    try {
      fetch(delivery.arrival);
      input_has_changed(stamp_of(input_));
      commit_to_landing();
    } catch (...) {
      unlink(item_.temporary.c_str());
      throw;
    }
    land(engine_, {run_, spec_, item_});
    return true;
  }

  Engine& engine_;
  const Move& move_;
  const Millis began_ = wall_clock();
  const Progress progress_ = [this](std::int64_t, std::int64_t) { stop_if_overtaken(); };
  Fault fault_ = Fault::none;
  RunRecord run_;
  Spec spec_;
  ItemRecord item_;
  std::string input_;
  std::shared_ptr<const RemotePc> from_;
  std::shared_ptr<const RemotePc> to_;
};

}  // namespace

void make_directories(const std::string& path, std::int64_t umask) {
  std::error_code absent;
  if (std::filesystem::is_directory(path, absent)) return;
  make_directories(parent_of(path), umask);
  struct stat status {};
  if (mkdir(path.c_str(), S_IRWXU) == 0 && stat(path.c_str(), &status) == 0) {
    chmod(path.c_str(), (status.st_mode & 07777) | (0777 & ~static_cast<unsigned>(umask)));
  } else if (errno != EEXIST) {
    throw_errno(path);
  }
}

void transfer_item(Engine& engine, const Move& move) { ItemTransfer(engine, move).transfer_item(); }

void land(Engine& engine, PendingResult result) {
  constexpr Millis kRetryAfter = 2000;
  try {
    put_in_place(result.run, result.spec, result.item);
    record_delivery(engine, result.run.id, result.item);
  } catch (const std::exception& error) {
    const Guard lock(engine.mutex);
    engine.note_trouble(result.run.id, error.what());
    result.not_before = steady_milliseconds() + kRetryAfter;
    engine.pending_results.push_back(std::move(result));
    engine.poke();
  }
}

}  // namespace cjs::pipeline
