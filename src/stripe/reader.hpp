// Reads a result back a round at a time, checking every block, and making up for a bad one from parity.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "stripe/holding.hpp"

namespace cjs::stripe {

class Reader {
 public:
  // Told of each fault: which of the manifest's servers has it, and a line that says so.
  using FaultHandler = std::function<void(std::size_t server, const std::string& fault)>;
  enum class Parity { when_needed, always };

  // One good copy of the manifest is enough.
  Reader(std::string name, const std::vector<std::string>& addresses, Parity parity, FaultHandler on_fault);

  const Manifest& manifest() const { return manifest_; }
  // Empty if none of the addresses stands for it.
  const std::string& address(std::size_t server) const { return sources_[server].address; }
  const std::string& named_run(std::size_t server) const { return sources_[server].named_run; }

  // False after the last.
  bool next_round();
  // Of that round. Throws Failure if it is lost.
  std::string_view block(std::size_t server) const;

  std::uint64_t good_blocks() const { return good_blocks_; }
  bool has_lost_blocks() const { return has_lost_blocks_; }
  // The same manifest, for the addresses that were given.
  void write_manifest_as_found(std::FILE* out);

 private:
  struct Source {
    std::string address;
    std::string label;
    std::string named_run;
    std::unique_ptr<Server> server;  // none: it has nothing more to give
    bool is_sending = false;
    std::string block;
    std::uint32_t checksum = 0;
    bool is_good = false;
  };

  void check_manifest(std::size_t index, const Holding& holding);
  void open_stripe(std::size_t index);
  void start_sending(std::size_t index);
  void read_block(std::size_t index);
  void recover(std::size_t index);
  void check_ends();
  std::string block_name(std::size_t index) const;

  const std::string name_;
  const FaultHandler on_fault_;
  std::vector<Source> sources_;
  Manifest manifest_;
  File checksums_;
  off_t first_checksum_ = 0;
  std::uint64_t round_ = 0;
  bool has_begun_ = false;
  std::uint64_t good_blocks_ = 0;
  bool has_lost_blocks_ = false;
};

}  // namespace cjs::stripe
