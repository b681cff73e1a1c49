// The engine's jobs and clusters as PBS's commands show them: its letters, exit codes and sentences.
#pragma once

#include "client/client.hpp"
#include "engine/engine.hpp"

namespace cjs {

std::optional<int> exit_code(const Job& job);
Error in_pbs_words(const JobError& error);

JobRow shown_row(const JobSummary& summary, bool array_is_unfinished);
JobRow shown_row(engine::State& state, const Job& job);
std::vector<JobRow> list_subjobs(engine::State& state, const Job& array, std::int64_t first, std::size_t limit);
JobDetails details_of(engine::State& state, const Job& job);
// Without what only their links know.
std::vector<ClusterView> cluster_views(engine::State& state);

// What PBS would mail about the change, if the job asked for it: a line of recipients, then the message.
std::optional<std::string> mail_about(engine::State& state, const Job& before, const Job& job);
// For `cjs sync`: which of the `unfinished` jobs will run without this machine.
Printout sync_report(engine::State& state, const std::vector<JobSummary>& unfinished);

}  // namespace cjs
