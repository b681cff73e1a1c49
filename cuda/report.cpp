#include "report.hpp"

#include <functional>

#include "server.hpp"

namespace matsum {
namespace {

std::string json_string(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    quoted += c < ' ' || c == '"' || c == '\\' ? "\\u" + hex(c, 4) : std::string(1, char(c));
  }
  return quoted + "\"";
}

class JsonObject {
 public:
  void add_raw(const char* key, const std::string& value) {
    text_ += (text_.empty() ? "" : ", ") + json_string(key) + ": " + value;
  }
  void add(const char* key, const std::string& value) { add_raw(key, json_string(value)); }
  void add(const char* key, std::uint64_t value) { add_raw(key, std::to_string(value)); }
  void add_seconds(const char* key, double value) { add_raw(key, std::to_string(value)); }
  std::string text() const { return "{" + text_ + "}"; }

 private:
  std::string text_;
};

std::string report_json(const Report& report) {
  const Manifest& manifest = report.manifest;
  JsonObject seconds;
  seconds.add_seconds("load", report.load_seconds);
  seconds.add_seconds("upload", report.device_seconds.upload);
  seconds.add_seconds("sum", report.device_seconds.sum);
  seconds.add_seconds("exchange", report.device_seconds.exchange);
  seconds.add_seconds("download", report.device_seconds.download);
  seconds.add_seconds("send", report.send_seconds);
  seconds.add_seconds("total", report.total_seconds);
  std::string servers;
  for (std::size_t i = 0; i < manifest.servers.size(); ++i) {
    JsonObject server;
    server.add("address", manifest.servers[i]);
    server.add("bytes", manifest.bytes_on(i));
    server.add_seconds("write_seconds", report.write_seconds[i]);
    servers += (i == 0 ? "" : ", ") + server.text();
  }
  JsonObject object;
  object.add("version", 1);
  object.add("name", report.name);
  object.add("rows", manifest.matrix.rows);
  object.add("columns", manifest.matrix.columns);
  object.add("type", name_of(manifest.matrix.type));
  object.add("device", report.on_gpu ? "gpu" : "cpu");
  object.add("device_description", report.device);
  if (!report.why_no_gpu.empty()) object.add("why_no_gpu", report.why_no_gpu);
  object.add_raw("tile", report.tile == 0 ? "null" : std::to_string(report.tile));
  object.add("clients", report.clients);
  object.add("block_bytes", manifest.block_bytes);
  object.add("windows", report.windows);
  object.add("peak_memory_bytes", report.peak_memory_bytes);
  object.add_raw("seconds", seconds.text());
  object.add_raw("servers", "[" + servers + "]");
  return object.text();
}

std::string heading(const Report& report) {
  const Manifest& manifest = report.manifest;
  std::string text = report.name + " = A + B: " + manifest.matrix.shape() + " " + name_of(manifest.matrix.type) +
                     ", in blocks of " + std::to_string(manifest.block_bytes) + " bytes\n";
  text += (report.on_gpu ? "ran on the GPU: " : "ran on the CPU: ") + report.device + "\n";
  if (!report.why_no_gpu.empty()) text += "no GPU: " + report.why_no_gpu + "\n";
  for (std::size_t i = 0; i < manifest.servers.size(); ++i) {
    text += server_label(i, manifest.servers[i]) + ": " + std::to_string(manifest.bytes_on(i)) + " bytes\n";
  }
  return text + "\n";
}

}  // namespace

std::string as_text(const std::vector<Report>& reports) {
  using Run = const Report&;
  std::string text = heading(reports.back());
  const auto row = [&](std::string line, const std::function<std::string(Run)>& cell) {
    line.resize(28, ' ');
    for (Run report : reports) {
      const std::string value = cell(report);
      line += std::string(value.size() < 14 ? 14 - value.size() : 1, ' ') + value;
    }
    text += line + "\n";
  };
  const auto seconds = [](double value) { return std::to_string(value) + " s"; };
  const bool on_gpu = reports.back().on_gpu;
  row("tile", [](Run r) { return r.tile == 0 ? "auto" : Matrix{r.tile, r.tile}.shape(); });
  row("clients", [](Run r) { return std::to_string(r.clients); });
  row("load A and B", [&](Run r) { return seconds(r.load_seconds); });
  if (on_gpu) row("upload", [&](Run r) { return seconds(r.device_seconds.upload); });
  row("phase 1, sum", [&](Run r) { return seconds(r.device_seconds.sum); });
  row("phase 2, client to client", [&](Run r) { return seconds(r.device_seconds.exchange); });
  if (on_gpu) row("download", [&](Run r) { return seconds(r.device_seconds.download); });
  row("phase 3, client to server", [&](Run r) { return seconds(r.send_seconds); });
  for (std::size_t i = 0; i < reports.back().write_seconds.size(); ++i) {
    row("  server " + std::to_string(i) + " writing", [&](Run r) { return seconds(r.write_seconds[i]); });
  }
  row("total", [&](Run r) { return seconds(r.total_seconds); });
  return text;
}

std::string as_json(const std::vector<Report>& reports) {
  std::string text;
  for (const Report& report : reports) text += (text.empty() ? "" : ",\n ") + report_json(report);
  return (reports.size() == 1 ? text : "[" + text + "]") + "\n";
}

}  // namespace matsum
