// Reads a striped result back, checking every block.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "manifest.hpp"
#include "server.hpp"

namespace matsum {

class StoredMatrix {
 public:
  // Told of each fault, in a line that names the server. It may throw, to stop there.
  using FaultHandler = std::function<void(const std::string& fault)>;

  // One good copy of the manifest is enough; `on_fault` hears of the others, and of servers that cannot be reached.
  StoredMatrix(std::string name, const std::vector<std::string>& addresses, const FaultHandler& on_fault);

  const Manifest& manifest() const { return manifest_; }
  // Passes on the good blocks, in order. Call it once.
  void read(const std::function<void(std::string_view block)>& on_block, const FaultHandler& on_fault);

 private:
  struct Source {
    std::string address;
    std::unique_ptr<Server> server;  // none: it has nothing more to give
    File text;                       // its copy of the manifest, if that is good
    Manifest manifest;
    std::string fault;
  };

  void fetch_manifest(Source& source);
  void choose_manifest(const FaultHandler& on_fault);
  void open_stripe(std::size_t index, const FaultHandler& on_fault);
  std::string label(std::size_t index) const { return server_label(index, sources_[index].address); }

  std::string name_;
  std::vector<Source> sources_;
  Manifest manifest_;
  File checksums_;
};

}  // namespace matsum
