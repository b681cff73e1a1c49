#include "stripe/listing.hpp"

#include <algorithm>
#include <ctime>

#include "stripe/json.hpp"

namespace cjs::stripe {
namespace {

std::string local_time_text(std::uint64_t seconds) {
  const auto time = std::time_t(seconds);
  std::tm parts{};
  char text[64];
  if (seconds == 0 || localtime_r(&time, &parts) == nullptr) return "-";
  return {text, std::strftime(text, sizeof text, "%Y-%m-%d %H:%M", &parts)};
}

std::vector<std::string> cells_of(const std::string& name, const Listed& result) {
  std::string state = result.state;
  for (const std::string& server : result.lacking) state += (state == result.state ? ": " : ", ") + server;
  if (!result.manifest) return {name, "-", "-", "-", "-", state};
  const Manifest& manifest = *result.manifest;
  return {name,
          std::to_string(manifest.bytes),
          manifest.array ? manifest.array->text() : "-",
          std::to_string(manifest.data_servers()) + (manifest.parity ? "+parity" : ""),
          local_time_text(manifest.stored),
          state};
}

}  // namespace

std::string listing_as_text(const std::map<std::string, Listed>& results) {
  if (results.empty()) return "";
  std::vector<std::vector<std::string>> rows{{"NAME", "BYTES", "ARRAY", "SERVERS", "STORED", "STATE"}};
  for (const auto& [name, result] : results) rows.push_back(cells_of(name, result));
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      const std::string blanks(widths[i] - row[i].size(), ' ');
      text += (rows[0][i] == "BYTES" ? blanks + row[i] : row[i] + blanks) + "  ";
    }
    text += row.back() + "\n";
  }
  return text;
}

std::string listing_as_json(const std::map<std::string, Listed>& results) {
  const auto to_json = [](const std::pair<const std::string, Listed>& entry) {
    const Listed& result = entry.second;
    JsonObject object;
    object.add("name", entry.first);
    object.add("state", result.state);
    if (!result.manifest) return object.text();
    const Manifest& manifest = *result.manifest;
    object.add("bytes", manifest.bytes);
    if (manifest.array) {
      object.add("shape", manifest.array->shape);
      object.add("type", manifest.array->type.name());
    }
    if (manifest.stored != 0) object.add("stored", manifest.stored);
    object.add("block_bytes", manifest.block_bytes);
    object.add_raw("parity", manifest.parity ? "true" : "false");
    object.add_raw("servers", json_list(manifest.servers, json_string));
    object.add_raw("lacking", json_list(result.lacking, json_string));
    return object.text();
  };
  return json_list(results, to_json) + "\n";
}

}  // namespace cjs::stripe
