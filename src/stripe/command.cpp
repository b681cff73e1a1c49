#include "stripe/command.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "stripe/fetch.hpp"
#include "stripe/listing.hpp"
#include "stripe/rebuild.hpp"
#include "stripe/store.hpp"

namespace cjs::stripe {
namespace {

using Addresses = std::vector<std::string>;

void print(const std::string& text) {
  put(stdout, text.data(), text.size(), "the output");
  flush(stdout, "the output");
}

void complain(const std::string& text) { std::fprintf(stderr, "cjs: %s\n", text.c_str()); }

// A stripe that is all damage would bring a line for every block.
Reader::FaultHandler complain_briefly() {
  return [told = std::map<std::size_t, std::uint64_t>()](std::size_t server, const std::string& fault) mutable {
    if (++told[server] <= 3) complain(fault);
  };
}

int put_command(const Arguments& arguments, const Addresses& servers) {
  Layout layout{1 << 20, servers, arguments.has("--parity")};
  arguments.take("--block",
                 [&](const std::string& text) { layout.block_bytes = count_between(text, 4, max_block_bytes); });
  const std::vector<std::string>& operands = arguments.operands;
  std::string name = operands.back();
  Manifest manifest;
  if (const auto& command = arguments.after_dashes) {
    if (operands.size() != 1 || command->empty()) throw BadUsage("expected NAME -- COMMAND...");
    manifest = store_output(name, layout, *command);
  } else {
    if (operands.size() == 1) {
      if (name == "-") throw BadUsage("standard input needs a NAME to be stored under");
      if (access(name.c_str(), F_OK) != 0 && errno == ENOENT) {
        throw Failure(name + ": No such file; to store standard input under that name, give `put - " + name + "`");
      }
      name.erase(name.find_last_not_of('/') + 1);
      name.erase(0, name.rfind('/') + 1);
    }
    manifest = store_file(name, layout, operands[0]);
  }
  print(name + ": " + manifest.contents() + " on " + std::to_string(servers.size()) +
        (servers.size() == 1 ? " server" : " servers") + (layout.parity ? ", with parity\n" : "\n"));
  return 0;
}

int cat_command(const Arguments& arguments, const Addresses& servers) {
  std::string path;
  for (const char* option : {"-o", "--output"}) arguments.take(option, [&](const std::string& text) { path = text; });
  Reader reader(arguments.operands[0], servers, Reader::Parity::when_needed, complain_briefly());
  fetch(reader, path);
  return 0;
}

// Says which servers and names the catalog lacks.
bool is_complete(const Catalog& catalog, const std::vector<std::string>& names) {
  std::vector<std::string> complaints = catalog.failures();
  for (const std::string& name : names) {
    if (catalog.results().count(name) == 0) complaints.push_back("there is no result named " + name);
  }
  for (const std::string& complaint : complaints) complain(complaint);
  return complaints.empty();
}

int ls_command(const Arguments& arguments, const Addresses& servers) {
  const Catalog catalog(servers, arguments.operands);
  std::map<std::string, Listed> results;
  for (const auto& [name, holdings] : catalog.results()) results[name] = judge(holdings);
  print(arguments.has("--json") ? listing_as_json(results) : listing_as_text(results));
  return is_complete(catalog, arguments.operands) ? 0 : 1;
}

int rm_command(const Arguments& arguments, const Addresses& servers) {
  Catalog catalog(servers, arguments.operands);
  for (const auto& [name, holdings] : catalog.results()) {
    const auto location = locate(holdings);
    for (std::size_t i = 0; location && i < location->places.size(); ++i) {
      if (location->places[i] || arguments.has("--force")) continue;
      throw Failure(name + " is also on " + holdings[location->source].manifest.value_or(Manifest{}).servers[i] +
                    "; name that server too, or give --force");
    }
  }
  for (const auto& result : catalog.results()) catalog.remove(result.first);
  const bool is_done = is_complete(catalog, arguments.has("--force") ? Addresses{} : arguments.operands);
  if (!catalog.failures().empty()) complain("what such a server holds stays there until this is run again");
  return is_done ? 0 : 1;
}

// Goes on to the next result if one fails. No names: all that are listed.
int for_each_result(const Arguments& arguments, const Addresses& servers,
                    bool (*work)(const std::string&, const Addresses&)) {
  std::vector<std::string> names = arguments.operands;
  bool is_good = true;
  if (names.empty()) {
    const Catalog catalog(servers, {});
    for (const auto& [name, holdings] : catalog.results()) {
      if (judge(holdings).state != "unfinished") names.push_back(name);
    }
    is_good = is_complete(catalog, {});
  }
  for (const std::string& name : names) {
    try {
      is_good = work(name, servers) && is_good;
    } catch (const Failure& failure) {
      complain(failure.what());
      is_good = false;
    }
  }
  return is_good ? 0 : 1;
}

bool verify_one(const std::string& name, const Addresses& servers) {
  bool is_faulty = false;
  Reader reader(name, servers, Reader::Parity::always, [&](std::size_t, const std::string& fault) {
    print(fault + "\n");
    is_faulty = true;
  });
  while (reader.next_round()) {
  }
  print(name + ": " + reader.manifest().contents() + ", " + std::to_string(reader.good_blocks()) + " of " +
        std::to_string(reader.manifest().blocks()) + " blocks are good" +
        (is_faulty && !reader.has_lost_blocks() ? "; nothing is lost, and `cjs stripe rebuild` mends it\n" : "\n"));
  return !is_faulty;
}

bool rebuild_one(const std::string& name, const Addresses& servers) {
  const std::set<std::string> mended = rebuild(name, servers, complain_briefly());
  for (const std::string& address : mended) print(name + ": rebuilt on " + address + "\n");
  if (mended.empty()) print(name + ": whole already\n");
  return true;
}

int servers_command(const Arguments&, const Addresses& servers) {
  for (const std::string& server : servers) print(server + "\n");
  return 0;
}

struct Subcommand {
  std::string name;
  std::string summary;
  std::vector<std::string> forms;
  std::size_t fewest_operands;
  std::size_t most_operands;
  std::set<std::string> flags;
  std::set<std::string> with_values;
  std::string options_help;
  int (*perform)(const Arguments&, const Addresses&);
};

const std::vector<Subcommand>& subcommands() {
  constexpr std::size_t any = SIZE_MAX;
  static const std::vector<Subcommand> all{
      {"put",
       "Store a file, standard input, or the output of a command if it succeeds",
       {"FILE [NAME]", "- NAME", "NAME -- COMMAND..."},
       1,
       2,
       {"--parity"},
       {"--block"},
       "  --parity                    Keep parity on the last server, so that any one may be lost\n"
       "  --block BYTES               How much goes to each server in turn (default: 1048576)\n",
       put_command},
      {"cat",
       "Read a result back; one of cjs-matsum comes as a .npy file",
       {"NAME"},
       1,
       1,
       {},
       {"-o", "--output"},
       "  -o,--output FILE            The file to write (default: standard output)\n",
       cat_command},
      {"ls",
       "List results, and whether their servers have them",
       {"[NAME...]"},
       0,
       any,
       {"--json"},
       {},
       "  --json                      Print JSON\n",
       ls_command},
      {"rm",
       "Remove results for good",
       {"NAME..."},
       1,
       any,
       {"--force"},
       {},
       "  --force                     Pass over a missing name, and servers that are not given\n",
       rm_command},
      {"verify",
       "Check every block and manifest of these results, or of all",
       {"[NAME...]"},
       0,
       any,
       {},
       {},
       "",
       [](const Arguments& given, const Addresses& servers) { return for_each_result(given, servers, verify_one); }},
      {"rebuild",
       "Mend these results, or all, after a server was lost or damaged",
       {"[NAME...]"},
       0,
       any,
       {},
       {},
       "",
       [](const Arguments& given, const Addresses& servers) { return for_each_result(given, servers, rebuild_one); }},
      {"servers", "Print the servers that the others would use", {""}, 0, 0, {}, {}, "", servers_command}};
  return all;
}

std::string forms_of(const Subcommand& command) {
  std::string text;
  for (const std::string& form : command.forms) {
    text += (text.empty() ? "Usage: " : "\n       ") + ("cjs stripe " + command.name) + " [OPTIONS]" +
            (form.empty() ? "" : " ") + form;
  }
  return text;
}

std::string general_help() {
  std::string text = command_summary + "\nUsage: cjs stripe SUBCOMMAND [OPTIONS]\n\nSubcommands:\n";
  for (const Subcommand& command : subcommands()) {
    text += "  " + command.name + std::string(10 - command.name.size(), ' ') + command.summary + "\n";
  }
  return text;
}

int dispatch(const std::vector<std::string>& words, const ServerSource& configured) {
  const std::string first = words.empty() ? "" : words[0];
  if (first == "--help" || first == "-h") {
    print(general_help());
    return 0;
  }
  const auto command = std::find_if(subcommands().begin(), subcommands().end(),
                                    [&](const Subcommand& one) { return one.name == first; });
  if (command == subcommands().end()) throw BadUsage("expected a subcommand\n" + general_help());
  std::set<std::string> with_values = command->with_values;
  with_values.insert("--server");
  const Arguments arguments({words.begin() + 1, words.end()}, command->flags, with_values);
  if (arguments.has("--help")) {
    print(command->summary + "\n" + forms_of(*command) + "\n\nOptions:\n" + command->options_help +
          "  --server SERVER             A directory or ssh://[user@]host[:port]/path, once for each\n"
          "                              (default: $CJS_STORAGE, else `storage` in the configuration)\n");
    return 0;
  }
  const std::size_t count = arguments.operands.size();
  if (count < command->fewest_operands || count > command->most_operands ||
      (arguments.after_dashes && first != "put")) {
    throw BadUsage("wrong arguments\n" + forms_of(*command));
  }
  return command->perform(arguments, choose_servers(arguments, configured));
}

}  // namespace

std::vector<std::string> subcommand_names() {
  std::vector<std::string> names;
  for (const Subcommand& command : subcommands()) names.push_back(command.name);
  return names;
}

int run_command(const std::vector<std::string>& words, const ServerSource& configured) {
  try {
    return dispatch(words, configured);
  } catch (const CommandFailed& failure) {
    complain(failure.what());
    return failure.status;
  } catch (const BadUsage& failure) {
    complain(failure.what());
    return 2;
  } catch (const ReaderGone&) {
    return 141;  // quietly, as if by SIGPIPE
  } catch (const std::exception& failure) {
    complain(failure.what());
    return 1;
  }
}

}  // namespace cjs::stripe
