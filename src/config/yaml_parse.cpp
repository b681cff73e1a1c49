// Text to a Yaml tree. It is built from yaml-cpp's events, because its own nodes accept repeated keys, know nothing
// of `<<`, and can hold cycles.
#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>

#include "base/system.hpp"
#include "base/text.hpp"
#include "cjs/error.hpp"
#include "config/yaml.hpp"

namespace cjs {
namespace {

constexpr std::size_t kMaxYamlBytes = 4'000'000;
constexpr std::size_t kMaxYamlValues = 500'000;
constexpr std::size_t kMaxYamlDepth = 40;

// `parts` holds keys and values in turn.
std::vector<Yaml> pair_up(std::vector<Yaml> parts) {
  std::vector<Yaml> entries;
  std::vector<Yaml> merged;
  std::map<std::string, int> lines;
  for (std::size_t i = 0; i + 1 < parts.size(); i += 2) {
    const Yaml& key = parts[i];
    Yaml& value = parts[i + 1];
    if (key.kind != Yaml::Kind::scalar) key.fail("a key must be a name; put text with { } or : in quotes");
    value.key = key.text();
    value.line = key.line;
    value.column = key.column;
    if (value.key == "<<") {
      for (const Yaml& source : value.items()) std::ranges::copy(source.entries(), std::back_inserter(merged));
      continue;
    }
    const auto [first, is_new] = lines.emplace(value.key, value.line);
    if (!is_new) value.fail(fmt::format("given twice, first on line {}", first->second));
    entries.push_back(std::move(value));
  }
  for (Yaml& entry : merged) {
    if (lines.emplace(entry.key, entry.line).second) entries.push_back(std::move(entry));
  }
  return entries;
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string file) : file_(std::move(file)) { root_.file = file_; }
  Yaml take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(make(Yaml::Kind::empty, mark), anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Yaml value = make(Yaml::Kind::scalar, mark);
    if (tag.size() > 1 && tag.starts_with('!')) value.fail("put text that starts with ! in quotes");
    value.scalar = text;
    add(std::move(value), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) make(Yaml::Kind::empty, mark).fail("a value cannot contain itself");
    count(found->second, open_.size());
    add(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(Yaml::Kind::list, mark, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(Yaml::Kind::map, mark, anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  // Copies count too, so that a few aliases cannot fill the memory.
  void count(const Yaml& value, std::size_t depth) {
    values_ += 1 + (value.key.size() + value.scalar.size()) / 200;
    if (values_ > kMaxYamlValues) value.fail(fmt::format("more than {} values", kMaxYamlValues));
    if (depth > kMaxYamlDepth) value.fail(fmt::format("nested more than {} deep", kMaxYamlDepth));
    for (const Yaml& child : value.children) count(child, depth + 1);
  }
  Yaml make(Yaml::Kind kind, const YAML::Mark& mark) {
    Yaml value{.kind = kind, .file = file_, .line = mark.line + 1, .column = mark.column};
    count(value, open_.size());
    return value;
  }
  void open(Yaml::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor, YAML::EmitterStyle::value style) {
    open_.emplace_back(make(kind, mark), anchor);
    open_.back().first.flow = style == YAML::EmitterStyle::Flow;
  }
  void close() {
    auto [value, anchor] = std::move(open_.back());
    open_.pop_back();
    if (value.kind == Yaml::Kind::map) value.children = pair_up(std::move(value.children));
    add(std::move(value), anchor);
  }
  void add(Yaml value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      count(value, 0);
      anchors_[anchor] = value;
    }
    if (open_.empty()) {
      root_ = std::move(value);
    } else {
      open_.back().first.children.push_back(std::move(value));
    }
  }

  std::string file_;
  Yaml root_;
  std::vector<std::pair<Yaml, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, Yaml> anchors_;
  std::size_t values_ = 0;
};

// yaml-cpp would misread these silently: it takes a tab for no indentation, and a lone CR for no end of line.
void refuse_odd_blanks(const std::string& text, const std::string& file) {
  int number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    if (contains(trim(line), "\r"))
      Yaml{.file = file, .line = number}.fail("lines must end in LF or CRLF, not CR alone");
    if (line.starts_with('\t') && !trim(line).empty() && !trim(line).starts_with('#')) {
      Yaml{.file = file, .line = number}.fail("YAML is indented with spaces, not tabs");
    }
  }
}

}  // namespace

Yaml Yaml::load(const std::string& path) { return parse(read_file(path, kMaxYamlBytes), path); }

Yaml Yaml::parse(const std::string& text, const std::string& file) {
  refuse_odd_blanks(text, file);
  std::istringstream stream(text);
  TreeBuilder first(file);
  TreeBuilder second(file);
  try {
    YAML::Parser parser(stream);
    parser.HandleNextDocument(first);
    parser.HandleNextDocument(second);
    if (const Yaml more = second.take(); more.kind != Kind::empty || parser) {
      more.fail("the file goes on after its end: check the indentation, and any ---");
    }
  } catch (const YAML::Exception& error) {
    Yaml{.file = file, .line = error.mark.line + 1}.fail("not valid YAML: " + error.msg);
  }
  return first.take();
}

}  // namespace cjs
