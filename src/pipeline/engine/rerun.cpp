#include "pipeline/engine/rerun.hpp"

#include <algorithm>
#include <array>

#include "pipeline/engine/contents.hpp"
#include "stage/checksum.hpp"
#include "stage/paths.hpp"

namespace cjs::pipeline {
namespace {

bool has_same_input(const std::string& path, Result& earlier) {
  try {
    const std::vector<Member> members = members_of(path);
    const std::string stamp = has_settled(members) ? stamp_of(members) : "";
    if (content_digest(path, members) != earlier.digest) return false;
    earlier.stamp = stamp;
    return true;
  } catch (const Error&) {
    return false;  // the run will say what is wrong with it
  }
}

}  // namespace

std::string describe(Change change) {
  constexpr std::array kWords{"unchanged",
                              "it has no result yet",
                              "its input has changed",
                              "the commands or the code have changed",
                              "its result was removed or edited",
                              "it is to be computed again"};
  return kWords.at(static_cast<std::size_t>(change));
}

std::string recipe_of(const Spec& spec, const StringMap& code) {
  Digest digest;
  for (const Segment& segment : spec.segments) digest.add(segment.command + '\0');
  for (const auto& [name, content] : code) digest.add('\0' + name + '\0' + content);
  return digest.finish();
}

bool is_intact(const Spec& spec, Product& product) {
  const std::string path = path_from(spec.output, product.path);
  const std::string stamp = stamp_of(path);
  if (stamp.empty() || (stamp != product.stamp && content_digest(path) != product.digest)) return false;
  product.stamp = stamp;
  return true;
}

Change change_of(const Spec& spec, const std::string& recipe, const std::string& stamp,
                 std::optional<Result>& earlier) {
  if (!earlier) return Change::is_new;
  if (earlier->recipe.empty()) return Change::outdated;
  if (earlier->recipe != recipe) return Change::code;
  if (stamp != earlier->stamp && !has_same_input(path_from(spec.input_directory, earlier->item), *earlier)) {
    return Change::input;
  }
  const bool is_whole = std::ranges::all_of(earlier->products, [&](Product& made) { return is_intact(spec, made); });
  return is_whole ? Change::none : Change::result;
}

}  // namespace cjs::pipeline
