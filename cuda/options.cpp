#include "options.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "manifest.hpp"
#include "server.hpp"
#include "window.hpp"

namespace matsum {

const char* const usage = R"(usage: cjs-matsum (A.npy B.npy | --size RxC) --server S0 [--server S1 ...] [options]

Computes C = A + B and stripes it across storage servers. `cjs stripe cat` reads it back.

  --server S       a directory or ssh://[user@]host[:port]/path; block k goes to server k mod N
  --name NAME      each server gets NAME.stripe and NAME.manifest (default: c)
  --size RxC       generate A and B, with R rows and C columns
  --type TYPE      of generated matrices: int32 (default), float32 or float64
  --seed N         of generated matrices (default: 1)
  --tile N         sum in tiles of NxN elements; a list such as 4,8,auto compares them, phase by phase
  --clients N      workers that the tiles are dealt to (default: one a multiprocessor or thread)
                   With neither --tile nor --clients, the fastest way to the same bytes is taken.
  --block BYTES    (default: 65536)
  --window BYTES   how much of the matrix is worked on at a time (default: 16777216)
  --device DEVICE  gpu, cpu or auto (default: a GPU if one works)
  --threads N      CPU threads (default: one for each CPU that may be used, up to 16)
  --dump DIR       keep each client's data before and after the exchange
  --json           report as JSON

$CJS_STRIPE_SSH is run in place of ssh, if it is set.
)";

namespace {

constexpr std::uint64_t max_count = 65536;

std::uint64_t count_between(const std::string& text, std::uint64_t lowest, std::uint64_t highest) {
  const auto count = parse_count(text);
  if (count && *count >= lowest && *count <= highest) return *count;
  throw Failure("expected a number from " + std::to_string(lowest) + " to " + std::to_string(highest));
}

Matrix parse_size(const std::string& text) {
  const std::size_t x = text.find_first_of("xX");
  const auto rows = parse_count(text.substr(0, x));
  const auto columns = parse_count(text.substr(x + 1));
  if (x == std::string::npos || !rows || !columns) throw Failure("expected ROWSxCOLUMNS, such as 128x128");
  const Matrix matrix{*rows, *columns};
  if (matrix.too_large()) throw Failure("a matrix has at most 2^56 elements");
  return matrix;
}

std::vector<std::uint32_t> parse_tiles(const std::string& list) {
  std::vector<std::uint32_t> tiles;
  for (std::size_t at = 0; at <= list.size();) {
    const std::string word = list.substr(at, list.find(',', at) - at);
    tiles.push_back(word == "auto" ? 0 : std::uint32_t(count_between(word, 1, max_count)));
    at += word.size() + 1;
  }
  return tiles;
}

std::string one_of(const std::string& text, const char* a, const char* b, const char* c) {
  if (text == a || text == b || text == c) return text;
  throw Failure(std::string("expected ") + a + ", " + b + " or " + c);
}

// What the options with values were given as, not yet looked into.
struct Given {
  std::map<std::string, std::vector<std::string>> values;

  void take(const std::string& option, const std::function<void(const std::string&)>& apply) {
    for (const std::string& value : values[option]) {
      try {
        apply(value);
      } catch (const Failure& failure) {
        throw Failure(option + " " + value + ": " + failure.what());
      }
    }
  }
};

Given split_arguments(const std::vector<std::string>& arguments, Options& options) {
  Given given;
  for (const char* option : {"--server", "--name", "--size", "--type", "--seed", "--tile", "--clients", "--block",
                             "--window", "--device", "--threads", "--dump"}) {
    given.values[option];
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const std::string option = argument.substr(0, argument.find('='));
    if (!begins(argument, "-")) {
      options.files.push_back(argument);
    } else if (argument == "--json") {
      options.json = true;
    } else if (argument == "--help" || argument == "-h") {
      options.help = true;
    } else if (given.values.count(option) == 0) {
      throw Failure("unknown option " + argument);
    } else if (option != argument) {
      given.values[option].push_back(argument.substr(option.size() + 1));
    } else if (++i < arguments.size()) {
      given.values[option].push_back(arguments[i]);
    } else {
      throw Failure(option + " needs a value");
    }
  }
  return given;
}

void check_options(const Options& options) {
  if (options.files.size() != (options.generated ? 0U : 2U)) throw Failure("give either two .npy files or --size");
  if (options.servers.empty() || options.servers.size() > max_servers) {
    throw Failure("give --server once for each server, up to " + std::to_string(max_servers));
  }
  for (const std::string& server : options.servers) parse_address(server);
  check_result_name(options.name);
  if (!options.dump.empty() && options.tiles.size() > 1) throw Failure("--dump takes one --tile at a time");
}

}  // namespace

Options parse_options(const std::vector<std::string>& arguments) {
  Options options;
  Given given = split_arguments(arguments, options);
  if (options.help) return options;
  using Text = const std::string&;
  const auto generated = [&]() -> Matrix& {
    if (!options.generated) throw Failure("this goes only with --size");
    return *options.generated;
  };
  given.take("--server", [&](Text text) { options.servers.push_back(text); });
  given.take("--name", [&](Text text) { options.name = text; });
  given.take("--size", [&](Text text) { options.generated = parse_size(text); });
  given.take("--type", [&](Text text) { generated().type = *type_named(one_of(text, "int32", "float32", "float64")); });
  given.take("--seed", [&](Text text) {
    generated();
    options.seed = count_between(text, 0, INT64_MAX);
  });
  given.take("--clients", [&](Text text) {
    options.clients = std::uint32_t(count_between(text, 1, max_count));
    options.tiles = {8};
  });
  given.take("--tile", [&](Text text) { options.tiles = parse_tiles(text); });
  given.take("--block", [&](Text text) { options.block_bytes = count_between(text, 4, max_block_bytes); });
  given.take("--window", [&](Text text) { options.window_bytes = count_between(text, 8, max_window_bytes); });
  given.take("--device", [&](Text text) { options.device = one_of(text, "gpu", "cpu", "auto"); });
  given.take("--threads", [&](Text text) { options.threads = unsigned(count_between(text, 1, 1024)); });
  given.take("--dump", [&](Text text) { options.dump = text; });
  check_options(options);
  return options;
}

}  // namespace matsum
