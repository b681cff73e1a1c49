#include "stripe/rebuild.hpp"

#include "stripe/upload.hpp"

namespace cjs::stripe {
namespace {

// Every server gets the manifest, which may name a new one among them.
void rewrite(const std::string& name, Reader& reader, const std::set<std::size_t>& targets) {
  const Manifest& manifest = reader.manifest();
  std::deque<Upload> uploads;
  for (std::size_t i = 0; i < manifest.servers.size(); ++i) {
    if (reader.address(i).empty()) throw Failure("name a server to take the place of " + manifest.servers[i]);
    uploads.emplace_back(i, reader.address(i));
  }
  const std::string attempt = new_run_id();
  for (std::size_t i = 0; i < uploads.size(); ++i) {
    uploads[i].begin({name, attempt, targets.count(i) == 0, reader.named_run(i)});
  }
  for (const std::size_t i : targets) uploads[i].announce(manifest.bytes_on(i));
  while (reader.next_round()) {
    for (std::size_t i = 0; i < uploads.size(); ++i) {
      const std::string_view block = reader.block(i);
      std::vector<iovec> pieces{{const_cast<char*>(block.data()), block.size()}};
      if (targets.count(i) != 0 && !block.empty()) uploads[i].send(pieces);
    }
  }
  const File text = scratch_file();
  reader.write_manifest_as_found(text.get());
  Upload::commit(uploads, text.get());
}

}  // namespace

// A lost server shows at once, and damage only on the way. That takes another pass.
std::set<std::string> rebuild(const std::string& name, const std::vector<std::string>& addresses,
                              const Reader::FaultHandler& on_fault) {
  std::set<std::size_t> faulty;
  std::set<std::size_t> mended;
  std::set<std::string> mended_addresses;
  do {
    const std::set<std::size_t> known = faulty;
    Reader reader(name, addresses, Reader::Parity::always, [&](std::size_t server, const std::string& fault) {
      if (mended.count(server) != 0) throw Failure(fault + ", although it has just been rebuilt");
      if (known.count(server) == 0) on_fault(server, fault);
      faulty.insert(server);
    });
    const std::set<std::size_t> targets = faulty;
    if (!targets.empty()) rewrite(name, reader, targets);
    while (targets.empty() && reader.next_round()) {
      for (std::size_t i = 0; i < reader.manifest().servers.size(); ++i) reader.block(i);
    }
    for (const std::size_t server : targets) {
      faulty.erase(server);
      mended.insert(server);
      mended_addresses.insert(reader.address(server));
    }
  } while (!faulty.empty());
  return mended_addresses;
}

}  // namespace cjs::stripe
