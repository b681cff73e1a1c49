#include "npy.hpp"

#include <cstring>
#include <vector>

namespace matsum {
namespace {

const char* const damaged_header = "the .npy header is damaged";

// The header is a Python dict. Without blanks and with one kind of quote, its values can be found by their keys.
std::string squeeze(const std::string& dict) {
  std::string text;
  for (const char c : dict) {
    if (c != ' ' && c != '\n' && c != '\t') text += c == '"' ? '\'' : c;
  }
  return text;
}

std::string value_of(const std::string& dict, const std::string& key, const char* enders) {
  const std::size_t at = dict.find(key);
  const std::size_t end = at == std::string::npos ? at : dict.find_first_of(enders, at + key.size());
  if (end == std::string::npos) throw Failure(damaged_header);
  return dict.substr(at + key.size(), end - at - key.size());
}

std::vector<std::uint64_t> dimensions(const std::string& tuple) {
  std::vector<std::uint64_t> sizes;
  for (std::size_t at = 0; at < tuple.size();) {
    std::string word = tuple.substr(at, tuple.find(',', at) - at);
    at += word.size() + 1;
    if (!word.empty() && word.back() == 'L') word.pop_back();  // as Python 2 wrote them
    const auto size = parse_count(word);
    if (!size) throw Failure(damaged_header);
    sizes.push_back(*size);
  }
  return sizes;
}

Type element_type(const std::string& descr) {
  for (const Type type : all_types) {
    for (const char* order : {"<", ">", "|", "="}) {
      if (descr == "'" + (order + type.code()) + "'") return type;
    }
  }
  throw Failure(
      (begins(descr, "[") ? "its elements have fields, so they are" : "its type " + descr.substr(0, 40) + " is") +
      " not integer, float, complex or bool; convert it with astype()");
}

}  // namespace

NpyHeader parse_npy_header(const std::string& start) {
  if (begins(start, "PK")) throw Failure("this is a .npz archive; save each array with numpy.save()");
  if (!begins(start, npy_magic) && !begins(npy_magic, start)) throw Failure("this is not a .npy file");
  if (start.size() < 12) throw Failure("the file is cut off in its header");
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) throw Failure(".npy version " + std::to_string(version) + " is unknown");
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, &start[8], length_bytes);

  NpyHeader header;
  header.bytes = 8 + length_bytes + length;
  if (header.bytes > max_npy_header_bytes) throw Failure(damaged_header);
  if (header.bytes > start.size()) throw Failure("the file is cut off in its header");
  const std::string dict = squeeze(start.substr(8 + length_bytes, length));

  const std::string descr = value_of(dict, "'descr':", ",}");
  const Type type = element_type(descr);
  header.big_endian = descr[1] == '>';
  const std::string order = value_of(dict, "'fortran_order':", ",}");
  if (order != "True" && order != "False") throw Failure(damaged_header);
  header.column_major = order == "True";
  header.array = {dimensions(value_of(dict, "'shape':(", ")")), type};
  if (header.array.too_large()) throw Failure(damaged_header);
  return header;
}

}  // namespace matsum
