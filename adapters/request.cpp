#include "adapters/request.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace cjs::adapters {
namespace {

constexpr std::string_view kChunkSeparators = " ,:+=&|'\"\\";

Objection objection_to_value(std::string_view what, const std::string& value, std::string_view separators) {
  if (value == one_line(value) && value.find_first_of(separators) == value.npos) return std::nullopt;
  return fmt::format("{} '{}' has a character that its scheduler would misread", what, one_line(value));
}

Objection objection_to_values(const StringMap& resources, std::string_view separators) {
  const auto in_name = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '_' || letter == '-' || letter == '.';
  };
  for (const auto& [name, value] : resources) {
    if (name.empty() || name[0] == '-' || !std::ranges::all_of(name, in_name)) {
      return fmt::format("'{}' is not the name of a resource", one_line(name));
    }
    if (auto objection = objection_to_value(name, value, separators)) return objection;
  }
  return std::nullopt;
}

}  // namespace

bool has_place(const Resources& resources, std::string_view word) {
  return std::ranges::count(split(resources.place, ':'), word) > 0;
}

bool is_exclusive(const Resources& resources) {
  return has_place(resources, "excl") || has_place(resources, "exclhost");
}

bool is_scattered(const Resources& resources) {
  return resources.chunk_count() > 1 && (has_place(resources, "scatter") || has_place(resources, "vscatter"));
}

bool has_default_size(const Resources& resources) {
  const bool is_plain = resources.chunks == Resources().chunks || resources.chunks.at(0).default_cpus;
  return is_plain && !resources.sized && resources.place.empty() && !resources.totals;
}

std::int64_t node_lines(const Chunk& chunk) { return std::max<std::int64_t>(chunk.ranks, 1); }

Chunk on_one_node(const Resources& resources) {
  Chunk whole{.cpus = resources.total(&Chunk::cpus),
              .gpus = resources.total(&Chunk::gpus),
              .memory_bytes = resources.total(&Chunk::memory_bytes)};
  whole.default_cpus = resources.chunk_count() == 1 && resources.chunks[0].default_cpus;
  for (const Chunk& chunk : resources.chunks) {
    whole.ranks += chunk.count * node_lines(chunk);
    whole.other.insert(chunk.other.begin(), chunk.other.end());
  }
  return whole;
}

std::optional<Chunk> uniform_chunk(const Resources& resources) {
  if (has_place(resources, "pack")) return on_one_node(resources);
  const auto as_whole_job = [&](Chunk chunk) {
    chunk.count = resources.chunk_count();
    return chunk;
  };
  const Chunk first = as_whole_job(resources.chunks.at(0));
  const bool alike = std::ranges::all_of(resources.chunks, [&](const Chunk& c) { return as_whole_job(c) == first; });
  return alike ? std::optional(first) : std::nullopt;
}

DefaultChunk whole_node_among(const std::vector<NodeInfo>& nodes, std::int64_t cpus) {
  DefaultChunk size;
  for (const NodeInfo& node : nodes) {
    if (node.cpus == 0 || (cpus > 0 && node.cpus != cpus)) continue;
    if (size.cpus == 0) size = {node.cpus, node.gpus, node.memory_bytes, true};
    if (node.cpus != size.cpus) return {};
    size.gpus = std::min(size.gpus, node.gpus);
    size.memory_bytes = std::min(size.memory_bytes, node.memory_bytes);
  }
  return size;
}

bool is_property(const std::string& value) { return value.empty() || lower(value) == "true"; }

const std::string& charged_to(const SiteRequest& request) {
  if (!request.account.empty()) return request.account;
  return request.project.empty() ? request.group : request.project;
}

std::int64_t in_units(std::int64_t bytes, std::int64_t unit) { return (bytes + unit - 1) / unit; }

Objection objection_to_text(const SiteRequest& request, std::string_view job_wide_separators) {
  for (const Chunk& chunk : request.resources.chunks) {
    if (auto objection = objection_to_values(chunk.other, kChunkSeparators)) return objection;
  }
  for (const auto& [name, value] : request.variables) {
    if (objection_to_value(name, value, " ,'\"\\"))
      return fmt::format("the value of {} has a character that its scheduler's -v would misread", name);
  }
  return first_of({objection_to_value("the queue", request.queue, " ,"),
                   objection_to_value("the account", request.account, ""),
                   objection_to_value("the project", request.project, ""),
                   objection_to_value("the group", request.group, kChunkSeparators),
                   objection_to_value("place", request.resources.place, " ,'\"\\"),
                   objection_to_value("the option", join(request.native_options, " "), ""),
                   objection_to_values(request.resources.other, job_wide_separators)});
}

std::optional<std::string> resource_outside(const StringMap& resources, Phrases known) {
  for (const auto& [name, value] : resources) {
    if (!is_one_of(name, known)) return name;
  }
  return std::nullopt;
}

Objection objection_to_options(const SiteRequest& request, std::optional<Dialect> own) {
  const Words& words = request.native_options;
  for (std::size_t at = 0; request.dialect != own && at < words.size(); ++at) {
    // Other schedulers need not be told which MPI will run, or to deliver SIGTERM.
    if (words[at] == "-T" && at + 1 < words.size() && !is_one_of(words[at + 1], {"necmpi", "mpisx"})) {
      ++at;
    } else if (!words[at].starts_with("--accept-sigterm")) {
      const Words rest(words.begin() + static_cast<std::ptrdiff_t>(at), words.end());
      return fmt::format("only the script's own kind of scheduler understands {}", one_line(join(rest, " ")));
    }
  }
  return std::nullopt;
}

Objection objection_to_grouping(const Resources& resources) {
  if (!contains(resources.place, "group=")) return std::nullopt;
  return fmt::format("only PBS can group nodes, as in place={}", one_line(resources.place));
}

Objection objection_to_mixed_chunks(const Resources& resources) {
  if (uniform_chunk(resources)) return std::nullopt;
  return "its scheduler takes no chunks of different sizes";
}

Objection first_of(std::initializer_list<Objection> objections) {
  const auto* found = std::ranges::find_if(objections, &Objection::has_value);
  return found == objections.end() ? std::nullopt : *found;
}

}  // namespace cjs::adapters
