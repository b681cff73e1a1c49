// What packing adds to the files of copies: a runner's, a packed job's and a bundle's. Pure.
#pragma once

#include <string>
#include <vector>

#include "cluster/copy_files.hpp"

namespace cjs {

// The program that keeps a runner's slots.
std::string runner_program(const CopyPlan& plan, const Runner& runner);
// What a packed copy's wrapper reads last.
std::string packed_part_of_job(const CopyPlan& plan);
// The file `bundle`, and the members' tickets.
std::vector<PackedFile> bundle_files(const CopyPlan& plan);
// Takes those that differ between a bundle's members out of `variables`, and returns sh that defines
// cjs_export_member, which sets them for $cjs_member.
std::string take_member_variables(const CopyPlan& plan, StringMap& variables);

}  // namespace cjs
