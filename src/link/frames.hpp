// What crosses the byte stream to the agent. WORD is random, and new for each connection.
//
//   request   "WORD LENGTH SCRIPT\n", the script as one sh word; then, unless LENGTH is 0, the payload and "WORD\n"
//   peek      "WORD peek SCRIPT\n": the agent's own shell runs it
//   keep      "WORD keep NAME=TEXT\n": for later scripts to use. It has no reply
//   store     "WORD store LENGTH BLOCK PATH\n", the payload, "\nWORD\n": to be written at that block of 64 KiB
//   reply     the output, then "\nWORD STATUS\n"
//
// Replies are marked at the end, and not counted at the start, so that the agent need not store them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cjs/adapter.hpp"
#include "link/kept_texts.hpp"

namespace cjs {

inline constexpr std::size_t kMaxReplyBytes = std::size_t{256} << 20;

// The request, in the parts to be written one after another.
std::vector<std::string> frame_request(const std::string& word, const KeptTexts::Quoted& script, std::string payload);

std::vector<std::string> frame_peek(const std::string& word, const KeptTexts::Quoted& script);

std::vector<std::string> frame_store(const std::string& word, const std::string& path, std::int64_t block,
                                     std::string payload);

class ReplyParser {
 public:
  explicit ReplyParser(const std::string& word, std::size_t limit = kMaxReplyBytes)
      : marker_("\n" + word + " "), limit_(limit) {}

  // The replies that these bytes complete. Throws LinkError on a bad status or a reply past the limit.
  std::vector<Reply> feed(std::string_view bytes);

 private:
  std::string marker_;
  std::size_t limit_;
  std::string pending_;
  std::size_t searched_ = 0;  // no marker starts before this place in pending_
};

}  // namespace cjs
