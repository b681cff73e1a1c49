// Carries one item's bundle: from home to a PC, from PC to PC, or home.
#include <unistd.h>

#include <filesystem>

#include "base/linux.hpp"
#include "base/text.hpp"
#include "pipeline/engine/bundle.hpp"
#include "pipeline/engine/bundle_stream.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/engine/rerun.hpp"
#include "stage/paths.hpp"

namespace cjs::pipeline {
namespace {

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
    } catch (const Unreadable& failure) {
      set_aside(failure.what());
    } catch (const BundleLost& failure) {
      error = item_.name + ": " + failure.what();
      fault_ = Fault::source;
    } catch (const std::exception& failure) {
      error = failure.what();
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
    if (!from_ && engine_.active.at(move_.run).has_watched) earlier_ = engine_.store.results(spec_).result(item_.name);
    return true;
  }

  void stop_if_overtaken() const {
    const Guard lock(engine_.mutex);
    if (!engine_.board.is_current(move_)) throw Error("no longer needed");
  }

  void end_item(ItemState state, const std::string& note) {
    const Guard lock(engine_.mutex);
    if (!engine_.board.is_current(move_)) return;
    item_.state = state;
    item_.note = note;
    engine_.store.update_item(item_);
    engine_.board.remove_item(move_.run, move_.item);
  }

  void set_aside(const std::string& cause) { end_item(ItemState::set_aside, cause); }

  // A file that has changed is a new item, which takes this one's place.
  bool input_has_changed(const std::string& stamp) {
    if (stamp.empty() || is_same_stamp(item_.stamp, stamp)) return false;
    const Guard lock(engine_.mutex);
    if (engine_.board.is_current(move_)) engine_.offer(move_.run, {{item_.name, stamp}});
    return true;
  }

  // Writers often give a file another name when it is whole.
  void give_up_missing_input() {
    if (access(spec_.input_directory.c_str(), X_OK) != 0) throw_errno(spec_.input_directory);
    if (!spec_.watch) return set_aside("its input has gone");
    const Guard lock(engine_.mutex);
    if (!engine_.board.is_current(move_)) return;
    engine_.store.remove_item(item_.id);
    engine_.board.remove_item(move_.run, move_.item);
  }

  // None if it cannot be taken as it is.
  std::vector<Member> ready_input() {
    std::vector<Member> members = members_of(input_);
    if (members.empty()) give_up_missing_input();
    if (input_has_changed(stamp_of(members))) return {};
    for (const auto& [below, status] : members) {
      if (S_ISREG(status.st_mode) && is_being_written(input_ + below)) {
        throw Error(item_.name + below + " is still being written");
      }
    }
    return members;
  }

  std::optional<Bundle> send_from_home() {
    const std::vector<Member> members = ready_input();
    if (members.empty()) return std::nullopt;
    if (change_of(spec_, run_.recipe, stamp_of(members), earlier_) == Change::none) {
      end_item(ItemState::unchanged, "");
      return std::nullopt;
    }
    BundleUpload upload(*to_, move_.to->step);
    const auto blame_the_pc = [&](const auto& work) {
      fault_ = Fault::destination;
      work();
      fault_ = Fault::none;
    };
    pack_bundle(input_, members, [&](std::string_view bytes) {
      stop_if_overtaken();
      blame_the_pc([&] { upload.add(bytes); });
    });
    Bundle bundle;
    blame_the_pc([&] { bundle = upload.finish(); });
    return ready_input().empty() ? std::nullopt : std::optional(std::move(bundle));
  }

  // A small one is quicker through the standing logins than through a new one between the PCs.
  Bundle send_from_pc() {
    const bool stays = from_ == to_;
    Bundle bundle = from_->bundle_of(move_.from->step, move_.is_retry(), !stays);
    method_ = stays ? TransferMethod::none : TransferMethod::relay;
    if (stays || !bundle.bytes.empty()) return bundle;
    fault_ = Fault::destination;
    const Progress progress = [this](std::int64_t, std::int64_t) { stop_if_overtaken(); };
    const std::string place = to_->first_place_of(move_.to->step);
    method_ = engine_.mover.copy({from_->endpoint(), bundle.path}, {to_->endpoint(), place}, progress).method;
    bundle.path = place;
    return bundle;
  }

  void add_spans() {
    const Millis time = wall_clock();
    if (from_) engine_.add_span(move_.run, {move_.from->pc, move_.from->step.segment, Activity::send, began_, time});
    if (to_) engine_.add_span(move_.run, {move_.to->pc, move_.to->step.segment, Activity::receive, began_, time});
  }

  bool bring_to_pc() {
    const Step& step = move_.to->step;
    const std::optional<Bundle> bundle = from_ ? send_from_pc() : send_from_home();
    fault_ = Fault::none;
    if (!bundle) return false;
    stop_if_overtaken();
    const auto open = open_for(*to_->endpoint().config, now());
    if (open == 0) return false;
    fault_ = Fault::destination;
    const bool has_started = to_->start(step, *bundle, item_, run_, spec_.segments[step.segment], open);
    fault_ = Fault::none;
    if (!has_started) return false;

    const Guard lock(engine_.mutex);
    if (engine_.board.is_current(move_) && from_ && !move_.is_retry()) {
      engine_.active.at(move_.run).methods[step.segment] = describe(method_);
    }
    add_spans();
    engine_.board.moved(move_, wall_clock());
    engine_.poke();
    return true;
  }

  void fetch() {
    BundleDownload download(*from_, from_->bundle_of(move_.from->step, false, true));
    const auto read = [&] {
      stop_if_overtaken();
      return download.next();
    };
    try {
      unpack_bundle(read, item_.temporary, run_.umask);
    } catch (const Unreadable&) {
      download.finish();  // if it was damaged on the PC, the item is not to blame
      throw;
    }
    download.finish();
    describe_arrival(item_.temporary, spec_);
  }

  bool bring_home() {
    item_.temporary = arrival_directory(run_, spec_, move_);
    try {
      make_directories(item_.temporary, run_.umask);
      fetch();
      input_has_changed(stamp_of(input_));
      const Guard lock(engine_.mutex);
      if (!engine_.board.is_current(move_)) throw Error("no longer needed");
      add_spans();
      engine_.pending_results.push_back({run_, spec_, item_, move_, began_});
      engine_.poke();
      return true;
    } catch (...) {
      std::error_code absent;
      std::filesystem::remove_all(std::exchange(item_.temporary, ""), absent);
      throw;
    }
  }

  Engine& engine_;
  const Move& move_;
  const Millis began_ = wall_clock();
  Fault fault_ = Fault::none;
  TransferMethod method_ = TransferMethod::none;
  RunRecord run_;
  Spec spec_;
  ItemRecord item_;
  std::optional<Result> earlier_;
  std::string input_;
  std::shared_ptr<const RemotePc> from_;
  std::shared_ptr<const RemotePc> to_;
};

}  // namespace

void transfer_item(Engine& engine, const Move& move) { ItemTransfer(engine, move).transfer_item(); }

}  // namespace cjs::pipeline
