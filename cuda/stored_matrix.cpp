#include "stored_matrix.hpp"

#include <algorithm>

#include "crc32c.hpp"

namespace matsum {
namespace {

// stripe.hpp says when a stripe has its run in its name.
const char* const read_script = R"sh(
if [ -e "$name.manifest" ]; then
  say found
  cat "$name.manifest"
  echo; say end
else
  say missing
fi
read -r run || exit 1
stripe=$name.$run.stripe.old
[ -e "$stripe" ] || stripe=$name.stripe
[ -e "$stripe" ] || die "$stripe is missing"
say sending
exec cat "$stripe"
)sh";

}  // namespace

StoredMatrix::StoredMatrix(std::string name, const std::vector<std::string>& addresses, const FaultHandler& on_fault)
    : name_(std::move(name)), sources_(addresses.size()) {
  check_result_name(name_);
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    sources_[i].address = addresses[i];
    sources_[i].server = std::make_unique<Server>(i, addresses[i], read_script);
  }
  for (Source& source : sources_) {
    try {
      fetch_manifest(source);
    } catch (const Failure& failure) {
      source.fault = failure.what();
      source.server.reset();
    }
  }
  choose_manifest(on_fault);
}

void StoredMatrix::fetch_manifest(Source& source) {
  Server& server = *source.server;
  const std::string where = server.label + ": " + name_ + ".manifest";
  server.enter(name_);
  if (server.answer() == "missing") {
    source.fault = where + " is missing";
    return;
  }
  File text = scratch_file();
  for (std::optional<std::string> line; (line = read_line(server.output())) != Server::marker + "end";) {
    if (!line) server.fail();
    *line += '\n';
    put(text.get(), line->data(), line->size(), scratch_name);
  }
  flush(text.get(), scratch_name);
  std::rewind(text.get());
  try {
    source.manifest = read_manifest(text.get());
    source.text = std::move(text);
  } catch (const Failure& failure) {
    source.fault = where + " is damaged: " + failure.what();
  }
}

void StoredMatrix::choose_manifest(const FaultHandler& on_fault) {
  for (const Source& source : sources_) {
    if (!source.fault.empty()) on_fault(source.fault);
  }
  const auto first = std::find_if(sources_.begin(), sources_.end(), [](const Source& s) { return s.text != nullptr; });
  if (first == sources_.end()) throw Failure("no server has a whole result named " + name_);
  manifest_ = first->manifest;
  checksums_ = std::move(first->text);

  // The same directory may have another address from here, so only what is surely wrong is refused.
  const std::vector<std::string>& written = manifest_.servers;
  bool misplaced = written.size() != sources_.size();
  for (std::size_t i = 0; i < sources_.size() && !misplaced; ++i) {
    const std::string& address = sources_[i].address;
    misplaced = address != written[i] && std::count(written.begin(), written.end(), address) > 0;
  }
  if (misplaced) {
    std::string message = name_ + " was written to these servers, in this order:";
    for (const std::string& address : written) message += " " + address;
    throw Failure(message);
  }
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    if (sources_[i].text && sources_[i].manifest.run != manifest_.run) {
      on_fault(label(i) + ": " + name_ + ".manifest is of another run");
    }
  }
}

void StoredMatrix::open_stripe(std::size_t index, const FaultHandler& on_fault) {
  std::unique_ptr<Server>& server = sources_[index].server;
  if (!server) return on_fault(label(index) + ": none of its blocks can be read");
  try {
    server->tell(manifest_.run);
    server->answer();
  } catch (const Failure& failure) {
    server.reset();
    on_fault(failure.what());
  }
}

void StoredMatrix::read(const std::function<void(std::string_view)>& on_block, const FaultHandler& on_fault) {
  for (std::size_t i = 0; i < sources_.size(); ++i) open_stripe(i, on_fault);
  const std::uint64_t size = manifest_.block_bytes;
  std::string data;
  for (std::uint64_t block = 0; block < manifest_.blocks(); ++block) {
    const std::uint32_t expected = next_checksum(checksums_.get());
    const std::size_t index = block % sources_.size();
    std::unique_ptr<Server>& server = sources_[index].server;
    if (!server) continue;
    const auto where = [&] {
      return label(index) + ": block " + std::to_string(block) + ", at byte " +
             std::to_string(block / sources_.size() * size) + " of " + name_ + ".stripe,";
    };
    data.resize(std::min(size, manifest_.matrix.bytes() - block * size));
    if (std::fread(data.data(), 1, data.size(), server->output()) != data.size()) {
      std::string cause = "the file is cut off";
      try {
        server->finish();
      } catch (const Failure& failure) {
        cause = failure.what() + server->label.size() + 2;
      }
      server.reset();
      on_fault(where() + " and all after it are missing: " + cause);
    } else if (crc32c(data.data(), data.size()) != expected) {
      on_fault(where() + " is damaged");
    } else {
      on_block(data);
    }
  }
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    if (sources_[i].server && std::getc(sources_[i].server->output()) != EOF) {
      on_fault(label(i) + ": " + name_ + ".stripe goes on after its last block");
    }
  }
}

}  // namespace matsum
