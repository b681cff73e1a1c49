#include "stage/seal.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/text.hpp"
#include "stage/pieces.hpp"

namespace cjs {
namespace {

Kept ask_about(const RemotePath& place, const std::string& command, bool is_only_looking) {
  const Reply reply = run_listing(*place.endpoint.link, command);
  const std::string what = fmt::format("{}:{}", place.endpoint.config->name, place.path);
  if (reply.status != 0 && is_only_looking)
    throw StageWaits(one_line("waiting for " + what + ": " + std::string(trim(reply.output))));
  std::vector<std::string> words = split_words(output_of(reply, "cannot check " + what));
  words.resize(2);
  if (words[0].empty()) throw Error("cannot check " + what);
  return words[0] == "absent" ? Kept{} : Kept{words[0], words[1]};
}

}  // namespace

std::int64_t Kept::bytes() const { return parse_integer(tally.substr(tally.find('-') + 1)).value_or(0); }

std::string tally_of(const std::vector<RemoteFile>& files) {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  for (const RemoteFile& file : files) {
    count += S_ISREG(file.mode) || S_ISLNK(file.mode) ? 1 : 0;
    bytes += S_ISREG(file.mode) ? file.size : 0;
  }
  return fmt::format("{}-{}", count, bytes);
}

Kept inspect_kept(const RemotePath& place) { return ask_about(place, "stage_inspect " + sh_quote(place.path), true); }

Kept seal_kept(const RemotePath& place, bool with_crc) {
  return ask_about(place, "stage_seal_now " + sh_words({place.path, with_crc ? "yes" : ""}), false);
}

void remove_kept(const RemotePath& place) {
  output_of(run_listing(*place.endpoint.link, "stage_remove " + sh_words({place.path, place.path + ".cjs-seal"})),
            "cannot remove " + place.path);
}

}  // namespace cjs
