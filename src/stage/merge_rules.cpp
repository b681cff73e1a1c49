#include "stage/merge_rules.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

bool can_be_joined(const MergeCase& facts) {
  if (facts.change == Change::made) return facts.is_appended_to;
  if (facts.change != Change::appended) return false;
  if (facts.is_appended_to) return facts.here != Here::users || facts.here_has_base;
  return facts.here == Here::by_peer && facts.here_has_base;
}

}  // namespace

Verdict decide(const MergeCase& facts) {
  const bool is_ours = facts.here == Here::as_given || facts.here == Here::superseded;
  if (facts.change == Change::removed) {
    return is_ours                                           ? Verdict::remove
           : facts.here == Here::absent || facts.is_dropping ? Verdict::nothing
                                                             : Verdict::keep;
  }
  if (facts.here == Here::absent) return facts.is_contested ? Verdict::contest : Verdict::take_name;
  if (can_be_joined(facts) && !facts.is_dropping) return Verdict::join;
  if (is_ours) return Verdict::take_name;
  if (facts.is_equal || facts.is_dropping) return Verdict::nothing;
  return facts.here == Here::by_peer ? Verdict::contest : Verdict::go_beside;
}

bool is_dropping(const std::string& path) {
  return std::ranges::any_of(kDroppings, [&](std::string_view name) {
    for (auto at = path.find(name, 1); at != path.npos; at = path.find(name, at + 1)) {
      const std::size_t end = at + name.size();
      if (path[at - 1] == '/' && (end == path.size() || path[end] == '/')) return true;
    }
    return false;
  });
}

Writing::Writing(const JobSpec& job) : marked_(job.marks.append, job.workdir), mentions_(mentions_of(job)) {
  // `>>"$file"` could be any file, and so says nothing of one.
  std::erase_if(mentions_, [](const Mention& mention) {
    return (mention.use != Mention::Use::append && mention.use != Mention::Use::overwrite) || mention.is_clusters ||
           name_of(mention.pattern).find_first_not_of("*.") == std::string::npos;
  });
}

Writing::Way Writing::way_of(const std::string& path) const {
  bool is_appended = false;
  bool may_be_overwritten = false;
  bool is_overwritten = false;
  for (const Mention& mention : mentions_) {
    if (!matches(mention.pattern, path)) continue;
    (mention.use == Mention::Use::append ? is_appended : may_be_overwritten) = true;
    is_overwritten |= mention.use == Mention::Use::overwrite && mention.certain && !has_wildcard(mention.pattern);
  }
  if (marked_.covers(path) || (is_appended && !is_overwritten)) {
    return may_be_overwritten ? Way::appended_after_header : Way::appended;
  }
  return may_be_overwritten ? Way::overwritten : Way::unknown;
}

}  // namespace cjs
