#include "stripe/reader.hpp"

#include <algorithm>
#include <utility>

#include "stripe/crc32c.hpp"
#include "stripe/dealer.hpp"

namespace cjs::stripe {
namespace {

// upload.hpp says when a stripe has its run in its name. It is opened at once, so it may be replaced meanwhile.
const char* const read_script = R"sh(
read -r run || exit 1
stripe=$name.$run.stripe.old
[ -e "$stripe" ] || stripe=$name.stripe
[ -e "$stripe" ] || die "$stripe is missing"
exec 3<"$stripe"
step opened
[ "$word" != 0 ] || exec cat <&3
exec tail -c "+$((word + 1))" <&3
)sh";

std::string no_result(const std::string& name, const std::vector<Holding>& holdings,
                      const std::vector<std::string>& failures) {
  std::string message = "no server has a whole result named " + name;
  for (std::size_t i = 0; i < holdings.size(); ++i) {
    if (!failures[i].empty()) message += "\n" + failures[i];
    if (holdings[i].damage.empty()) continue;
    message +=
        "\n" + server_label(i, holdings[i].address) + ": " + name + ".manifest is damaged: " + holdings[i].damage;
  }
  return message;
}

}  // namespace

Reader::Reader(std::string name, const std::vector<std::string>& addresses, Parity parity, FaultHandler on_fault)
    : name_(std::move(name)), on_fault_(std::move(on_fault)) {
  check_result_name(name_);
  std::vector<std::unique_ptr<Server>> servers(addresses.size());
  for (std::size_t i = 0; i < servers.size(); ++i) {
    servers[i] = std::make_unique<Server>(i, addresses[i], listing_script(true) + read_script);
  }
  std::vector<Holding> holdings(servers.size());
  std::vector<std::string> failures(servers.size());
  for (std::size_t i = 0; i < servers.size(); ++i) {
    try {
      servers[i]->enter(name_);
      holdings[i] = std::move(read_listing(*servers[i], true)[name_]);
    } catch (const Failure& failure) {
      failures[i] = failure.what();
    }
    holdings[i].address = addresses[i];
  }

  const auto location = locate(holdings);
  if (!location) throw Failure(no_result(name_, holdings, failures));
  manifest_ = holdings[location->source].manifest.value_or(Manifest{});
  checksums_ = std::move(holdings[location->source].text);
  first_checksum_ = ftello(checksums_.get());
  if (std::count(location->places.begin(), location->places.end(), std::nullopt) > (manifest_.parity ? 1 : 0)) {
    std::string message = name_ + " was written to these servers, in this order:";
    for (const std::string& address : manifest_.servers) message += " " + address;
    throw Failure(message);
  }

  sources_.resize(manifest_.servers.size());
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    const std::optional<std::size_t> place = location->places[i];
    if (!place) {
      on_fault_(i, manifest_.servers[i] + " has a part of " + name_ + ", and is not among the servers");
      continue;
    }
    Source& source = sources_[i];
    source.address = addresses[*place];
    source.label = servers[*place]->label;
    source.named_run = holdings[*place].named_run;
    if (!failures[*place].empty()) {
      on_fault_(i, failures[*place]);
      continue;
    }
    source.server = std::move(servers[*place]);
    check_manifest(i, holdings[*place]);
    open_stripe(i);
    if (!manifest_.is_parity(i) || parity == Parity::always) start_sending(i);
  }
}

void Reader::check_manifest(std::size_t index, const Holding& holding) {
  const std::string where = sources_[index].label + ": " + name_ + ".manifest";
  if (!holding.damage.empty()) return on_fault_(index, where + " is damaged: " + holding.damage);
  if (!holding.manifest) return on_fault_(index, where + " is missing");
  if (holding.manifest->run != manifest_.run) on_fault_(index, where + " is of another run");
}

void Reader::open_stripe(std::size_t index) {
  std::unique_ptr<Server>& server = sources_[index].server;
  try {
    server->tell(manifest_.run);
    server->answer();
  } catch (const Failure& failure) {
    server.reset();
    on_fault_(index, failure.what());
  }
}

void Reader::start_sending(std::size_t index) {
  Source& source = sources_[index];
  if (!source.server || std::exchange(source.is_sending, true)) return;
  try {
    source.server->tell(std::to_string(round_ * manifest_.block_bytes));
  } catch (const Failure& failure) {
    source.server.reset();
    on_fault_(index, failure.what());
  }
}

std::string Reader::block_name(std::size_t index) const {
  if (manifest_.is_parity(index)) return "parity block " + std::to_string(round_);
  return "block " + std::to_string(round_ * manifest_.data_servers() + index);
}

void Reader::read_block(std::size_t index) {
  Source& source = sources_[index];
  if (source.block.empty() || !source.server || !source.is_sending) return;
  const auto where = [&] {
    return source.label + ": " + block_name(index) + ", at byte " + std::to_string(round_ * manifest_.block_bytes) +
           " of " + name_ + ".stripe,";
  };
  if (std::fread(source.block.data(), 1, source.block.size(), source.server->output()) != source.block.size()) {
    std::string cause = "the file is cut off";
    try {
      source.server->finish();
    } catch (const Failure& failure) {
      cause = failure.what() + source.label.size() + 2;
    }
    source.server.reset();
    return on_fault_(index, where() + " and all after it are missing: " + cause);
  }
  source.is_good = crc32c(source.block.data(), source.block.size()) == source.checksum;
  if (!source.is_good) return on_fault_(index, where() + " is damaged");
  ++good_blocks_;
}

void Reader::recover(std::size_t index) {
  Source& bad = sources_[index];
  std::fill(bad.block.begin(), bad.block.end(), 0);
  for (const Source& other : sources_) {
    if (&other != &bad) xor_into(bad.block.data(), other.block.data(), std::min(bad.block.size(), other.block.size()));
  }
  bad.is_good = crc32c(bad.block.data(), bad.block.size()) == bad.checksum;
}

bool Reader::next_round() {
  if (std::exchange(has_begun_, true)) ++round_;
  if (round_ >= manifest_.rounds()) {
    check_ends();
    return false;
  }
  std::vector<std::size_t> bad;
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    Source& source = sources_[i];
    source.block.resize(manifest_.block_length(round_, i));
    source.is_good = source.block.empty();
    if (!source.block.empty()) source.checksum = next_checksum(checksums_.get());
    if (manifest_.is_parity(i) && !bad.empty()) start_sending(i);
    read_block(i);
    if (!source.is_good) bad.push_back(i);
  }
  // Parity that was not asked for is not worked out either.
  const Source& last = sources_.back();
  if (manifest_.parity && last.server && !last.is_sending) return true;
  if (manifest_.parity && bad.size() == 1) recover(bad[0]);
  for (const std::size_t i : bad) has_lost_blocks_ = has_lost_blocks_ || !sources_[i].is_good;
  return true;
}

void Reader::check_ends() {
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    const Source& source = sources_[i];
    if (source.server && source.is_sending && std::getc(source.server->output()) != EOF) {
      on_fault_(i, source.label + ": " + name_ + ".stripe goes on after its last block");
    }
  }
}

std::string_view Reader::block(std::size_t server) const {
  if (sources_[server].is_good) return sources_[server].block;
  throw Failure(block_name(server) + " of " + name_ + " cannot be read, and " +
                (manifest_.parity ? "parity makes up for only one server" : "it was stored without --parity"));
}

void Reader::write_manifest_as_found(std::FILE* out) {
  Manifest found = manifest_;
  for (std::size_t i = 0; i < sources_.size(); ++i) found.servers[i] = sources_[i].address;
  fseeko(checksums_.get(), first_checksum_, SEEK_SET);
  write_manifest(out, found, [this](std::size_t) { return next_checksum(checksums_.get()); });
}

}  // namespace cjs::stripe
