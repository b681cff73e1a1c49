#include "manifest.hpp"

#include <algorithm>

#include "crc32c.hpp"

namespace matsum {
namespace {

const std::string manifest_version = "1";
const std::string element_order = "row-major little-endian";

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

}  // namespace

std::uint64_t Manifest::bytes_on(std::size_t server) const {
  const std::uint64_t round_bytes = block_bytes * servers.size();
  const std::uint64_t last_round = matrix.bytes() % round_bytes;
  return matrix.bytes() / round_bytes * block_bytes +
         std::min(block_bytes, last_round - std::min(last_round, server * block_bytes));
}

void write_manifest(std::FILE* out, const Manifest& manifest,
                    const std::function<std::uint32_t(std::uint64_t block)>& checksum) {
  std::uint32_t crc = 0;
  const auto line = [&](std::string text) {
    text += '\n';
    crc = crc32c(text.data(), text.size(), crc);
    put(out, text.data(), text.size(), scratch_name);
  };
  line("cjs-stripe " + manifest_version);
  line("run " + manifest.run);
  line("rows " + std::to_string(manifest.matrix.rows));
  line("columns " + std::to_string(manifest.matrix.columns));
  line("type " + name_of(manifest.matrix.type));
  line("order " + element_order);
  line("block " + std::to_string(manifest.block_bytes));
  line("servers " + std::to_string(manifest.servers.size()));
  for (const std::string& server : manifest.servers) line("server " + server);
  line("crc32c " + std::to_string(manifest.blocks()));
  for (std::uint64_t block = 0; block < manifest.blocks(); ++block) line(hex(checksum(block), 8));
  line("end " + hex(crc, 8));
  flush(out, scratch_name);
}

Manifest read_manifest(std::FILE* in) {
  ManifestLines lines(in);
  Manifest manifest;
  lines.require(lines.value("cjs-stripe") == manifest_version, "this cjs reads only version " + manifest_version);
  manifest.run = lines.value("run");
  lines.require(is_hex(manifest.run, 16), "bad value for \"run\"");
  manifest.matrix.rows = lines.count("rows", 0, Matrix::max_elements);
  manifest.matrix.columns = lines.count("columns", 0, Matrix::max_elements);
  lines.require(!manifest.matrix.too_large(), "the matrix is too large");
  const auto type = type_named(lines.value("type"));
  lines.require(type.has_value(), "unknown type");
  manifest.matrix.type = *type;
  lines.require(lines.value("order") == element_order, "unknown order");
  manifest.block_bytes = lines.count("block", 1, max_block_bytes);
  manifest.servers.resize(lines.count("servers", 1, max_servers));
  for (std::string& server : manifest.servers) server = lines.value("server");
  const std::uint64_t blocks = lines.count("crc32c", manifest.blocks(), manifest.blocks());
  const off_t checksums = ftello(in);
  for (std::uint64_t block = 0; block < blocks; ++block) lines.require(is_hex(lines.next(), 8), "expected a checksum");
  const std::string crc = hex(lines.crc(), 8);
  lines.require(lines.value("end") == crc, "the lines above do not match this checksum");
  fseeko(in, checksums, SEEK_SET);
  return manifest;
}

std::uint32_t next_checksum(std::FILE* in) { return std::uint32_t(std::stoul(read_line(in).value(), nullptr, 16)); }

}  // namespace matsum
