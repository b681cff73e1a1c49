#include "stage/outputs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <utility>

#include "base/text.hpp"
#include "stage/disk.hpp"
#include "stage/paths.hpp"

namespace cjs {
namespace {

constexpr std::array kNames{"./stdout", "./stderr"};
// No witness vouches for a subjob's output that comes home early. So its row in the ledger has, in place of a stamp,
// this word and how many bytes came: of its own stream, and of an error stream that was joined to it.
constexpr std::string_view kEarly = "early ";

std::string name_there(const WantedOutput& wanted, std::size_t stream) {
  return wanted.index == JobId::kPlain ? kNames.at(stream) : fmt::format("{}.{}", kNames.at(stream), wanted.index);
}

std::vector<WantedOutput> wanted_by(const CollectRequest& request) {
  if (request.is_bundle) return request.members;
  return {{.job_id = request.job_id,
           .streams = {{{request.stdout_path, request.stdout_prefix, request.stdout_suffix},
                        {request.stderr_path, request.stderr_prefix, request.stderr_suffix}}},
           .appends = request.append_output,
           .began = request.began}};
}

// It has no stamp.
RemoteFile absent_output(const std::string& name, const JobSpec& job) {
  return {.path = name, .mode = S_IFREG | (0666U & ~static_cast<unsigned>(job.umask.value_or(077))), .modified = now()};
}

void add_suffix(const Arrival& output) {
  const bool is_new = output.remote.stamp.empty();
  if (!is_new && output.suffix.empty()) return;
  if (is_new) unlink(output.temporary.c_str());
  chmod(output.temporary.c_str(), 0600);
  Fd file(open(output.temporary.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file) throw_errno(output.place.path);
  write_all(file.get(), output.suffix, output.place.path);
  if (close(file.release()) != 0) throw_errno(output.place.path);
}

void add_prefix(const Arrival& output, const Arrival* preamble) {
  if (output.prefix.empty() && preamble == nullptr) return;
  const std::string joined = output.temporary + ".joined";
  unlink(joined.c_str());
  Fd file(open(joined.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) throw_errno(output.place.path);
  write_all(file.get(), output.prefix, output.place.path);
  if (close(file.release()) != 0) throw_errno(output.place.path);
  if (preamble != nullptr) append_file(preamble->temporary, joined);
  append_file(output.temporary, joined);
  if (rename(joined.c_str(), output.temporary.c_str()) != 0) throw_errno(output.place.path);
}

void drop_start(const Arrival& output, std::int64_t bytes) {
  const std::string rest = output.temporary + ".joined";
  unlink(rest.c_str());
  append_file(output.temporary, rest, bytes);
  if (rename(rest.c_str(), output.temporary.c_str()) != 0) throw_errno(output.place.path);
}

// An earlier run's may have had to go beside another file.
void follow_earlier_run(Arrival& output) {
  const std::string asked = output.place.path;
  struct stat status {};
  for (int count = 0; lstat(name_beside(asked, output.job_id, count).c_str(), &status) == 0; ++count)
    output.place.path = name_beside(asked, output.job_id, count);
}

// What is added to a file goes by these, and not by what was fetched.
void measure(Arrival& output) {
  output.fetched_bytes = static_cast<std::int64_t>(std::filesystem::file_size(output.temporary));
  output.sums.cksum = cksum_at(output.temporary, output.fetched_bytes);
}

bool is_ready(const Arrival* output) { return output != nullptr && output->failure.empty() && !output->is_home; }

}  // namespace

std::optional<LocalPlace> Outputs::place_of(const WantedOutput& wanted, std::size_t stream) {
  const std::string& path = wanted.streams.at(stream).path;
  if (path.empty()) return std::nullopt;
  if (is_within(path, "/proc") || parent_of(path) == "/dev" || parent_of(path) == "/dev/fd") {
    if (std::error_code absent; std::filesystem::canonical(path, absent) == "/dev/null") return std::nullopt;
    LocalPlace place = landing_.aside(path, wanted.job_id);
    landing_.notes(wanted.job_id).push_back(path + " is not a file, so the output is in " + place.path);
    return place;
  }
  // A name with the job's number in it may belong to an old result, since numbers start again in a new store.
  using enum LocalPlace::Replaces;
  const bool may_be_noted =
      path == (stream == 0 ? job_.stdout_path : job_.stderr_path) || job_.dialect == Dialect::slurm;
  LocalPlace place = planner_.named_place(path, may_be_noted ? noted : nothing, wanted.job_id);
  return place.path == "/dev/null" ? std::nullopt : std::optional(std::move(place));
}

Outputs::Stream Outputs::plan_stream(const WantedOutput& wanted, std::size_t stream, const LocalPlace& place) {
  const auto& [path, prefix, suffix] = wanted.streams.at(stream);
  const std::string name = name_there(wanted, stream);
  const auto found = listed_.find(name);
  const RemoteFile* file = found == listed_.end() ? nullptr : found->second;
  if (file == nullptr && !wanted.began && prefix.empty() && suffix.empty() && preambles_.at(stream) == nullptr)
    return {};

  // The words around a growing file are added at its end, so only then is it done with.
  const Landed* earlier = survey_.earlier(MergeSurvey::name_for({.remote = {.path = name}, .asked_path = place.path}));
  if (earlier != nullptr && (request_.interim || request_.is_bundle || wanted.appends) &&
      (file == nullptr || earlier->stamp == file->stamp || earlier->stamp.starts_with(kEarly))) {
    if (!earlier->note.empty()) landing_.notes(wanted.job_id).push_back(earlier->note);
    return {.landed = earlier->place};
  }
  if (file == nullptr && request_.interim) {
    if (!request_.is_bundle) return {};
    throw StageIncomplete(path_from(request_.directory, name) + " does not show yet");
  }
  const std::int64_t was_empty = stream == 0 ? FileTally::kEmptyStdout : FileTally::kEmptyStderr;
  if (file == nullptr && wanted.began &&
      (request_.is_bundle || (parse_tally(request_.witness).value_or(FileTally{}).flags & was_empty) == 0)) {
    landing_.notes(wanted.job_id)
        .push_back(
            fmt::format("what the script wrote to {} has vanished from {}", name_of(path), endpoint_.config->name));
  }
  Arrival* arrival = planner_.add(file != nullptr ? *file : absent_output(name, job_), place, false);
  arrival->job_id = wanted.job_id;
  arrival->appends = wanted.appends;
  arrival->prefix = prefix;
  arrival->suffix = suffix;
  return {arrival};
}

// What the login node did not show of such an output is added to it.
void Outputs::plan_rests() {
  for (const auto& [name, row] : survey_.all_earlier()) {
    if (!row.stamp.starts_with(kEarly)) continue;
    std::string source = name.substr(2, name.find("//", 2) - 2);
    for (const std::string& word : split_words(row.stamp.substr(kEarly.size()))) {
      const auto found = listed_.find(std::exchange(source, replace_all(source, kNames[0], kNames[1])));
      const std::int64_t bytes = parse_integer(word).value_or(0);
      if (found == listed_.end() || found->second->size <= bytes) continue;
      const LocalPlace place{parent_of(row.place), row.place};
      const std::string asked = row.place + " (the rest)";
      if (survey_.earlier(MergeSurvey::name_for({.remote = *found->second, .asked_path = asked})) != nullptr) {
        landing_.clear_temporaries(*found->second, place);
        continue;
      }
      Arrival* rest = planner_.add(*found->second, place, false);
      rest->asked_path = asked;
      rest->job_id = request_.job_id;
      rest->appends = true;
      rests_.emplace_back(rest, bytes);
    }
  }
}

void Outputs::plan(const std::vector<RemoteFile>& listed) {
  for (const RemoteFile& file : listed) {
    if (S_ISREG(file.mode)) listed_[file.path] = &file;
  }
  for (std::size_t stream = 0; request_.is_bundle && !request_.members.empty() && stream < kNames.size(); ++stream) {
    const auto found = listed_.find(kNames.at(stream));
    if (found != listed_.end() && found->second->size > 0)
      preambles_.at(stream) = planner_.add(*found->second, landing_.aside(found->first.substr(1)), false);
  }
  if (request_.is_bundle && !request_.interim) plan_rests();
  for (WantedOutput& wanted : wanted_by(request_)) {
    Run& run = runs_.emplace_back(Run{std::move(wanted)});
    const std::array places{place_of(run.wanted, 0), place_of(run.wanted, 1)};
    if (places[0]) run.streams[0] = plan_stream(run.wanted, 0, *places[0]);
    run.is_joined = places[0] && places[1] && places[0]->path == places[1]->path && !run.streams[0].landed.empty();
    if (places[1] && !run.is_joined) run.streams[1] = plan_stream(run.wanted, 1, *places[1]);
    // The try that brought them may have been cut off before it could clear up.
    for (std::size_t stream = 0; stream < kNames.size(); ++stream) {
      if (!run.streams.at(run.is_joined ? 0 : stream).landed.empty())
        landing_.clear_temporaries({.path = name_there(run.wanted, stream)}, *places.at(stream));
    }
  }
}

std::vector<Arrival*> Outputs::complete() {
  std::vector<Arrival*> order;
  for (const auto& [rest, bytes] : rests_) {
    if (!is_ready(rest)) continue;
    drop_start(*rest, bytes);
    measure(*rest);
    order.push_back(rest);
  }
  for (Run& run : runs_) {
    Arrival* out = run.streams[0].arrival;
    Arrival* error = run.streams[1].arrival;
    for (std::size_t stream = 0; stream < kNames.size(); ++stream) {
      if (!is_ready(run.streams.at(stream).arrival)) continue;
      add_suffix(*run.streams.at(stream).arrival);
      add_prefix(*run.streams.at(stream).arrival, is_ready(preambles_.at(stream)) ? preambles_.at(stream) : nullptr);
    }
    if (is_ready(out) && is_ready(error) && out->place.path == error->place.path) {
      append_file(error->temporary, out->temporary);
      run.is_joined = true;
    }
    for (Arrival* output : {run.is_joined ? nullptr : error, out}) {
      if (output == nullptr) continue;
      order.push_back(output);
      if (request_.is_bundle && request_.interim) {
        output->remote.stamp = fmt::format("{}{}", kEarly, output->fetched_bytes);
        if (run.is_joined) output->remote.stamp += fmt::format(" {}", error->fetched_bytes);
      }
      if (!is_ready(output) || !output->appends) continue;
      follow_earlier_run(*output);
      measure(*output);
    }
  }
  return order;
}

void Outputs::report(Collected& collected) const {
  const auto path_of = [](const Stream& stream) {
    return stream.arrival != nullptr && stream.arrival->failure.empty() ? stream.arrival->place.path : stream.landed;
  };
  for (const Run& run : runs_) {
    const std::array paths{path_of(run.streams[0]), path_of(run.streams[run.is_joined ? 0 : 1])};
    if (request_.is_bundle) {
      collected.members[run.wanted.index] = {landing_.notes(run.wanted.job_id), paths};
    } else {
      collected.stdout_path = paths[0];
      collected.stderr_path = paths[1];
    }
  }
}

}  // namespace cjs
