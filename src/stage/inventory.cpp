#include "stage/inventory.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "stage/pieces.hpp"
#include "stage/scripts.hpp"

namespace cjs {
namespace {

constexpr int kGoneStatus = 44;
constexpr Seconds kNoWitness = 9'999'999'999;
// So few are listed by the agent itself, in one request. In the background it takes four or more.
constexpr std::int64_t kFewFiles = 1000;
constexpr const char* kCannotList = "cannot list the job's files";

bool is_all_readable(const ListingSection& section) {
  return section.complete && std::ranges::none_of(section.files, [](const RemoteFile& file) {
           return S_ISREG(file.mode) && (file.mode & S_IRUSR) == 0;
         });
}

std::vector<ListingSection> sections_of(const std::string& text) {
  try {
    return parse_listing(text);
  } catch (const Error& error) {
    throw StageIncomplete(error.what());
  }
}

std::string in_copy(const std::string& directory, const std::string& script) {
  return "enter_copy " + sh_quote(directory) + "\n" + script;
}

std::string output_in_copy(const Endpoint& endpoint, const std::string& directory, Reply reply,
                           const std::string& what) {
  if (reply.status == kGoneStatus) throw StageRefused(directory + " has gone from " + endpoint.config->name);
  try {
    return output_of(std::move(reply), what);
  } catch (const Error& error) {
    throw StageIncomplete(error.what());
  }
}

}  // namespace

bool Inventory::is_complete() const {
  return changes.complete && outputs.complete && strays.complete &&
         std::ranges::all_of(stage_outs, &ListingSection::complete);
}

std::string run_in_copy(const Endpoint& endpoint, const std::string& directory, const std::string& script,
                        const std::string& what) {
  return output_in_copy(endpoint, directory, run_listing(*endpoint.link, in_copy(directory, script)), what);
}

std::vector<RemoteFile> list_paths(const Endpoint& endpoint, const std::string& directory,
                                   const std::vector<std::string>& paths) {
  if (paths.empty()) return {};
  std::vector<RemoteFile> files =
      sections_of(run_in_copy(endpoint, directory, "file_facts " + sh_words(paths) + " 2>/dev/null; :", kCannotList))[0]
          .files;
  const std::set<std::string> asked(paths.begin(), paths.end());
  std::erase_if(files, [&](const RemoteFile& file) { return !asked.contains(file.path); });
  return files;
}

Inventory take_inventory(const Endpoint& endpoint, const CollectRequest& request,
                         const std::vector<std::string>& stage_outs, std::optional<std::int64_t> given) {
  const std::optional<FileTally> witness = parse_tally(request.witness);
  std::string script =
      fmt::format("list_copy {} {}\n", sh_quote(request.began ? "yes" : ""), witness ? witness->since : kNoWitness);
  // The node had no private files either, so their absence needs no proof.
  if (witness && witness->flags < FileTally::kWholeListing && stage_outs.empty())
    script = "if [ -d files ]; then\n" + script + "else list_nothing; fi\n";
  if (request.interim && !request.brings_results) script = "list_nothing\n";
  script += request.interim ? "list_outputs\necho strays//\n" : "list_outputs\nlist_strays\n";
  for (std::size_t index = 0; index < stage_outs.size(); ++index) {
    script += fmt::format("list_stage_out {} {}\n", index, sh_quote(stage_outs[index]));
  }
  const bool is_small = witness && given && witness->count < kFewFiles - *given && stage_outs.empty();
  const auto run = [&](const std::string& commands) {
    if (!is_small) return run_in_copy(endpoint, request.directory, commands, kCannotList);
    Reply reply = endpoint.link->piece(stage_script(in_copy(request.directory, commands))).get();
    return output_in_copy(endpoint, request.directory, std::move(reply), kCannotList);
  };
  const std::string named =
      (request.is_bundle ? "./files ./std???.[0-9]* " : "./files ./stdout ./stderr ") + sh_words(stage_outs);
  std::vector<ListingSection> sections = sections_of(run(script));
  if (!request.interim && !std::ranges::all_of(sections, is_all_readable)) {
    sections = sections_of(run("stage_open_up " + named + " 2>/dev/null\n" + script));
  }
  const auto is_mirrored = [](const RemoteFile& file) { return file.path.starts_with("./files/"); };
  const auto unchanged = sections.size() == 4 + stage_outs.size() ? parse_tally(sections[1].word) : std::nullopt;
  if (!unchanged || !std::ranges::all_of(sections[0].files, is_mirrored) ||
      !std::ranges::all_of(sections[1].files, is_mirrored)) {
    throw StageIncomplete(std::string(kCannotList) + ": the list is not as asked for");
  }
  Inventory inventory{std::move(sections[0]),       *unchanged,
                      std::move(sections[1].files), std::move(sections[2]),
                      std::move(sections[3]),       {sections.begin() + 4, sections.end()}};
  inventory.is_too_deep = !request.interim && !inventory.is_complete() && run("is_only_too_deep " + named) == "yes\n";
  return inventory;
}

}  // namespace cjs
