#include "link/frames.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "link/link.hpp"
#include "link/pacer.hpp"

namespace cjs {
namespace {

std::string frame_script(const std::string& word, std::string_view kind, const KeptTexts::Quoted& script) {
  std::string lines;
  for (const std::string& assignment : script.assignments) lines += fmt::format("{} keep {}\n", word, assignment);
  return lines + fmt::format("{} {} {}\n", word, kind, script.word);
}

}  // namespace

std::vector<std::string> frame_request(const std::string& word, const KeptTexts::Quoted& script, std::string payload) {
  std::vector<std::string> parts{frame_script(word, std::to_string(payload.size()), script)};
  if (!payload.empty()) {
    parts.push_back(std::move(payload));
    parts.push_back(word + "\n");
  }
  return parts;
}

std::vector<std::string> frame_peek(const std::string& word, const KeptTexts::Quoted& script) {
  return {frame_script(word, "peek", script)};
}

std::vector<std::string> frame_store(const std::string& word, const std::string& path, std::int64_t block,
                                     std::string payload) {
  std::vector<std::string> parts{
      fmt::format("{} store {} {} {}\n", word, payload.size(), block, quote_on_one_line(path))};
  if (!payload.empty()) parts.push_back(std::move(payload));
  parts.push_back("\n" + word + "\n");
  return parts;
}

std::vector<Reply> ReplyParser::feed(std::string_view bytes) {
  constexpr std::size_t kStatusDigits = 3;
  const auto check_size = [this](std::size_t size) {
    if (size > limit_) throw LinkError("a reply is larger than " + human_bytes(static_cast<std::int64_t>(limit_)));
  };

  pending_.append(bytes);
  std::vector<Reply> replies;
  std::size_t begin = 0;
  while (true) {
    const void* found = memmem(&pending_[searched_], pending_.size() - searched_, marker_.data(), marker_.size());
    if (found == nullptr) {
      searched_ = std::max(searched_, pending_.size() - std::min(pending_.size(), marker_.size() - 1));
      break;
    }
    searched_ = static_cast<std::size_t>(static_cast<const char*>(found) - pending_.data());
    const std::string_view tail = std::string_view(pending_).substr(searched_ + marker_.size(), kStatusDigits + 1);
    const std::size_t digits = tail.find('\n');
    if (digits == std::string_view::npos && tail.size() <= kStatusDigits) break;
    const auto status = digits == std::string_view::npos ? std::nullopt : parse_integer(tail.substr(0, digits));
    if (!status || *status < 0) throw LinkError("a reply is damaged");
    check_size(searched_ - begin);

    const std::size_t next = searched_ + marker_.size() + digits + 1;
    Reply& reply = replies.emplace_back(Reply{static_cast<int>(*status), {}});
    if (begin == 0 && searched_ > pending_.size() - next) {  // a piece: copy the little that follows it instead
      reply.output = std::exchange(pending_, pending_.substr(next));
      reply.output.resize(searched_);
      // The next is likely to be as large, and a string that grows to that is copied and paged in twice over.
      if (searched_ >= Pacer::kUnitBytes) pending_.reserve(std::min(2 * searched_, 2 * Pacer::kMaxBytes));
    } else {
      reply.output = pending_.substr(begin, searched_ - begin);
      begin = next;
    }
    searched_ = begin;
  }
  pending_.erase(0, begin);
  searched_ -= begin;
  check_size(searched_);
  return replies;
}

}  // namespace cjs
