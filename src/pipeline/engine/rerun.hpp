// Whether an item must be computed again. Content decides; a stamp only spares the reading.
#pragma once

#include "pipeline/engine/result_store.hpp"

namespace cjs::pipeline {

enum class Change { none, is_new, input, code, result, outdated };

// "its input has changed"
std::string describe(Change change);

// Of all besides its input that an item's result depends on. `code` is Code::digests.
std::string recipe_of(const Spec& spec, const StringMap& code);

// Whether it is in the output as it was delivered. Renews its stamp if so.
bool is_intact(const Spec& spec, Product& product);
// Reads files. If nothing has changed, `earlier` has the present stamps afterwards.
Change change_of(const Spec& spec, const std::string& recipe, const std::string& stamp, std::optional<Result>& earlier);

}  // namespace cjs::pipeline
