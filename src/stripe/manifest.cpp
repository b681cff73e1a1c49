#include "stripe/manifest.hpp"

#include <algorithm>
#include <random>

#include "stripe/crc32c.hpp"

namespace cjs::stripe {
namespace {

constexpr std::uint64_t max_result_bytes = std::uint64_t{1} << 62;

bool is_hex(const std::string& text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

class ManifestLines {
 public:
  explicit ManifestLines(std::FILE* in) : in_(in) {}

  std::uint32_t crc() const { return crc_; }

  std::string next() {
    auto line = read_line(in_);
    ++number_;
    require(line.has_value(), "it is cut off");
    crc_ = crc32c("\n", 1, crc32c(line->data(), line->size(), crc_));
    return *line;
  }

  std::string value(const std::string& key) {
    const std::string line = next();
    require(begins(line, key + " "), "expected \"" + key + "\"");
    return line.substr(key.size() + 1);
  }

  std::uint64_t count(const std::string& key, std::uint64_t lowest, std::uint64_t highest) {
    const auto number = parse_count(value(key));
    require(number && *number >= lowest && *number <= highest, "bad value for \"" + key + "\"");
    return *number;
  }

  void require(bool holds, std::string_view cause) const {
    if (!holds) throw Failure("line " + std::to_string(number_) + ": " + std::string(cause));
  }

 private:
  std::FILE* in_;
  std::uint64_t number_ = 0;
  std::uint32_t crc_ = 0;
};

void set_array(const ManifestLines& lines, const Shape& shape, const std::string& type_name, Manifest& manifest) {
  const auto type = type_named(type_name);
  lines.require(type.has_value(), "unknown type");
  const Array array{shape, type.value_or(Type{})};
  lines.require(!array.too_large(), "the array is too large");
  manifest.array = array;
  manifest.bytes = array.bytes();
}

void read_contents_of_version_1(ManifestLines& lines, Manifest& manifest) {
  const Shape shape{lines.count("rows", 0, Array::max_elements), lines.count("columns", 0, Array::max_elements)};
  set_array(lines, shape, lines.value("type"), manifest);
  lines.require(lines.value("order") == "row-major little-endian", "unknown order");
}

void read_contents(ManifestLines& lines, Manifest& manifest) {
  manifest.stored = lines.count("stored", 0, INT64_MAX);
  const std::vector<std::string> words = pieces_of(lines.value("holds"), ' ');
  const auto shape = parse_shape(words[0]);
  lines.require(shape && words.size() == 2, "bad value for \"holds\"");
  if (words[1] == "bytes") {
    manifest.bytes = parse_count(words[0]).value_or(max_result_bytes);
    lines.require(manifest.bytes < max_result_bytes, "bad value for \"holds\"");
  } else {
    set_array(lines, shape.value_or(Shape{}), words[1], manifest);
  }
  manifest.parity = lines.count("parity", 0, 1) == 1;
}

Manifest read_head(ManifestLines& lines) {
  Manifest manifest;
  const std::string version = lines.value("cjs-stripe");
  lines.require(version == "1" || version == "2", "this cjs reads only versions 1 and 2");
  manifest.run = lines.value("run");
  lines.require(is_run_id(manifest.run), "bad value for \"run\"");
  (version == "1" ? read_contents_of_version_1 : read_contents)(lines, manifest);
  manifest.block_bytes = lines.count("block", 1, max_block_bytes);
  manifest.servers.resize(lines.count("servers", manifest.parity ? 2 : 1, max_servers));
  for (std::string& server : manifest.servers) server = lines.value("server");
  lines.count("crc32c", manifest.blocks(), manifest.blocks());
  return manifest;
}

}  // namespace

std::uint64_t Layout::share_of(std::uint64_t bytes, std::size_t server) const {
  const std::uint64_t last_round = bytes % round_bytes();
  const std::uint64_t before = is_parity(server) ? 0 : server * block_bytes;
  return bytes / round_bytes() * block_bytes + std::min(block_bytes, last_round - std::min(last_round, before));
}

std::uint64_t Manifest::block_length(std::uint64_t round, std::size_t server) const {
  return std::min(block_bytes, bytes_on(server) - round * block_bytes);
}

std::string new_run_id() {
  std::random_device random;
  return hex(random(), 8) + hex(random(), 8);
}

bool is_run_id(const std::string& text) { return is_hex(text, 16); }

void write_manifest(std::FILE* out, const Manifest& manifest,
                    const std::function<std::uint32_t(std::size_t server)>& checksum) {
  std::uint32_t crc = 0;
  const auto line = [&](std::string text) {
    text += '\n';
    crc = crc32c(text.data(), text.size(), crc);
    put(out, text.data(), text.size(), scratch_name);
  };
  line(manifest_start + "2");
  line("run " + manifest.run);
  line("stored " + std::to_string(manifest.stored));
  line("holds " + manifest.contents());
  line(manifest.parity ? "parity 1" : "parity 0");
  line("block " + std::to_string(manifest.block_bytes));
  line("servers " + std::to_string(manifest.servers.size()));
  for (const std::string& server : manifest.servers) line("server " + server);
  line("crc32c " + std::to_string(manifest.blocks()));
  for (std::uint64_t round = 0; round < manifest.rounds(); ++round) {
    for (std::size_t server = 0; server < manifest.servers.size(); ++server) {
      if (manifest.block_length(round, server) > 0) line(hex(checksum(server), 8));
    }
  }
  line("end " + hex(crc, 8));
  flush(out, scratch_name);
}

Manifest read_manifest(std::FILE* in) {
  ManifestLines lines(in);
  Manifest manifest = read_head(lines);
  const off_t checksums = ftello(in);
  for (std::uint64_t left = manifest.blocks(); left > 0; --left) {
    lines.require(is_hex(lines.next(), 8), "expected a checksum");
  }
  const std::string crc = hex(lines.crc(), 8);
  lines.require(lines.value("end") == crc, "the lines above do not match this checksum");
  fseeko(in, checksums, SEEK_SET);
  return manifest;
}

Manifest read_manifest_head(std::FILE* in) {
  ManifestLines lines(in);
  return read_head(lines);
}

std::uint32_t next_checksum(std::FILE* in) {
  return std::uint32_t(std::stoul(read_line(in).value_or(""), nullptr, 16));
}

}  // namespace cjs::stripe
