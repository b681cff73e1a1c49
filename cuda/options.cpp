#include "options.hpp"

#include <algorithm>

#include "stripe/server.hpp"
#include "window.hpp"

namespace matsum {

const char* const usage = R"(usage: cjs-matsum (A.npy B.npy | --size RxC) [options]

Computes C = A + B and stripes it across storage servers. `cjs stripe cat` reads it back.

  --server S       a directory or ssh://[user@]host[:port]/path; block k goes to server k mod N
                   (default: $CJS_STORAGE, else `storage` in cjs's configuration)
  --parity         keep parity on the last server, so that any one may be lost
  --name NAME      each server gets NAME.stripe and NAME.manifest (default: c)
  --size RxC       generate A and B, with R rows and C columns, or any other number of axes
  --type TYPE      of generated matrices: NumPy's name, such as int32 (default), uint8 or float64
  --seed N         of generated matrices (default: 1)
  --tile N         sum in tiles of NxN elements; a list such as 4,8,auto compares them, phase by phase
  --clients N      workers that the tiles are dealt to (default: one a multiprocessor or thread)
                   With neither --tile nor --clients, the fastest way to the same bytes is taken.
  --block BYTES    (default: 65536)
  --window BYTES   how much of the matrix is worked on at a time (default: 16777216)
  --device DEVICE  gpu, cpu or auto (default: whichever proves faster on the first windows)
  --threads N      CPU threads (default: one for each CPU that may be used, up to 16)
  --dump DIR       keep each client's data before and after the exchange
  --json           report as JSON

$CJS_STRIPE_SSH is run in place of ssh, if it is set.
)";

namespace {

constexpr std::uint64_t max_count = 65536;

Array parse_size(std::string text) {
  std::replace(text.begin(), text.end(), 'X', 'x');
  const auto shape = parse_shape(text);
  if (!shape) throw Failure("expected ROWSxCOLUMNS, such as 128x128");
  Array array{*shape, {}};
  if (array.too_large()) throw Failure("an array has at most 2^56 elements and 64 axes");
  return array;
}

Type parse_type(const std::string& text) {
  if (const auto type = type_named(text)) return *type;
  std::string names;
  for (const Type type : all_types) names += " " + type.name();
  throw Failure("expected one of" + names);
}

std::vector<std::uint32_t> parse_tiles(const std::string& list) {
  std::vector<std::uint32_t> tiles;
  for (const std::string& word : pieces_of(list, ',')) {
    tiles.push_back(word == "auto" ? 0 : std::uint32_t(count_between(word, 1, max_count)));
  }
  return tiles;
}

std::string parse_device(const std::string& text) {
  if (text == "gpu" || text == "cpu" || text == "auto") return text;
  throw Failure("expected gpu, cpu or auto");
}

void check_options(const Options& options) {
  if (options.files.size() != (options.generated ? 0U : 2U)) throw Failure("give either two .npy files or --size");
  check_result_name(options.name);
  if (!options.dump.empty() && options.tiles.size() > 1) throw Failure("--dump takes one --tile at a time");
}

}  // namespace

Options parse_options(const std::vector<std::string>& words, const ServerSource& configured) {
  const Arguments given(words, {"--json", "--parity"},
                        {"--server", "--name", "--size", "--type", "--seed", "--tile", "--clients", "--block",
                         "--window", "--device", "--threads", "--dump"});
  Options options;
  options.files = given.operands;
  if (const auto& more = given.after_dashes) options.files.insert(options.files.end(), more->begin(), more->end());
  options.json = given.has("--json");
  options.layout.parity = given.has("--parity");
  options.help = given.has("--help");
  if (options.help) return options;
  using Text = const std::string&;
  const auto generated = [&]() -> Array& {
    if (!options.generated) throw Failure("this goes only with --size");
    return *options.generated;
  };
  given.take("--name", [&](Text text) { options.name = text; });
  given.take("--size", [&](Text text) { options.generated = parse_size(text); });
  given.take("--type", [&](Text text) { generated().type = parse_type(text); });
  given.take("--seed", [&](Text text) {
    generated();
    options.seed = count_between(text, 0, INT64_MAX);
  });
  given.take("--clients", [&](Text text) {
    options.clients = std::uint32_t(count_between(text, 1, max_count));
    options.tiles = {8};
  });
  given.take("--tile", [&](Text text) { options.tiles = parse_tiles(text); });
  given.take("--block", [&](Text text) { options.layout.block_bytes = count_between(text, 4, max_block_bytes); });
  given.take("--window", [&](Text text) { options.window_bytes = count_between(text, 8, max_window_bytes); });
  given.take("--device", [&](Text text) { options.device = parse_device(text); });
  given.take("--threads", [&](Text text) { options.threads = unsigned(count_between(text, 1, 1024)); });
  given.take("--dump", [&](Text text) { options.dump = text; });
  check_options(options);
  options.layout.servers = choose_servers(given, configured);
  return options;
}

}  // namespace matsum
