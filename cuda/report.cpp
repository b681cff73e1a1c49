#include "report.hpp"

#include <functional>

#include "stripe/json.hpp"
#include "stripe/server.hpp"

namespace matsum {
namespace {

std::string report_json(const Report& report) {
  const Manifest& manifest = report.manifest;
  const Array array = manifest.array.value_or(Array{});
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
  object.add("rows", matrix_of(array).rows);
  object.add("columns", matrix_of(array).columns);
  object.add("shape", array.shape);
  object.add("type", array.type.name());
  object.add("device", report.on_gpu ? "gpu" : "cpu");
  object.add("device_description", report.device);
  if (!report.why_no_gpu.empty()) object.add("why_no_gpu", report.why_no_gpu);
  object.add_raw("tile", report.tile == 0 ? "null" : std::to_string(report.tile));
  object.add("clients", report.clients);
  object.add("block_bytes", manifest.block_bytes);
  object.add_raw("parity", manifest.parity ? "true" : "false");
  object.add("windows", report.windows);
  object.add("peak_memory_bytes", report.peak_memory_bytes);
  object.add_raw("seconds", seconds.text());
  object.add_raw("servers", "[" + servers + "]");
  return object.text();
}

std::string heading(const Report& report) {
  const Manifest& manifest = report.manifest;
  std::string text = report.name + " = A + B: " + manifest.contents() + ", in blocks of " +
                     std::to_string(manifest.block_bytes) + " bytes\n";
  text += (report.on_gpu ? "ran on the GPU: " : "ran on the CPU: ") + report.device + "\n";
  if (!report.why_no_gpu.empty()) text += "no GPU: " + report.why_no_gpu + "\n";
  for (std::size_t i = 0; i < manifest.servers.size(); ++i) {
    text += server_label(i, manifest.servers[i]) + ": " + std::to_string(manifest.bytes_on(i)) +
            (manifest.is_parity(i) ? " bytes of parity\n" : " bytes\n");
  }
  return text + "\n";
}

}  // namespace

std::string as_text(const std::vector<Report>& reports) {
  using Column = const Report&;
  std::string text = heading(reports.back());
  const auto row = [&](std::string line, const std::function<std::string(Column)>& cell) {
    line.resize(28, ' ');
    for (Column report : reports) {
      const std::string value = cell(report);
      line += std::string(value.size() < 14 ? 14 - value.size() : 1, ' ') + value;
    }
    text += line + "\n";
  };
  const auto seconds = [](double value) { return std::to_string(value) + " s"; };
  const bool on_gpu = reports.back().on_gpu;
  row("tile", [](Column r) { return r.tile == 0 ? "auto" : std::to_string(r.tile) + "x" + std::to_string(r.tile); });
  row("clients", [](Column r) { return std::to_string(r.clients); });
  row("load A and B", [&](Column r) { return seconds(r.load_seconds); });
  if (on_gpu) row("upload", [&](Column r) { return seconds(r.device_seconds.upload); });
  row("phase 1, sum", [&](Column r) { return seconds(r.device_seconds.sum); });
  row("phase 2, client to client", [&](Column r) { return seconds(r.device_seconds.exchange); });
  if (on_gpu) row("download", [&](Column r) { return seconds(r.device_seconds.download); });
  row("phase 3, client to server", [&](Column r) { return seconds(r.send_seconds); });
  for (std::size_t i = 0; i < reports.back().write_seconds.size(); ++i) {
    row("  server " + std::to_string(i) + " writing", [&](Column r) { return seconds(r.write_seconds[i]); });
  }
  row("total", [&](Column r) { return seconds(r.total_seconds); });
  return text;
}

std::string as_json(const std::vector<Report>& reports) {
  std::string text;
  for (const Report& report : reports) text += (text.empty() ? "" : ",\n ") + report_json(report);
  return (reports.size() == 1 ? text : "[" + text + "]") + "\n";
}

}  // namespace matsum
