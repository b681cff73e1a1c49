#include "job/classic_nqs.hpp"

#include <algorithm>
#include <array>

namespace cjs {
namespace {

struct Translation {
  std::string_view classic;
  std::string_view option;
  std::string_view value;  // ends in '*' where the classic option's own value goes
};

constexpr std::array kTranslations{
    Translation{"-A", "-A", "*"},
    Translation{"-a", "-a", "*"},
    Translation{"-c", "-l", "cpunum_job=*"},
    Translation{"-e", "-e", "*"},
    Translation{"-eo", "-j", "oe"},
    Translation{"-ke", "-k", "e"},
    Translation{"-ko", "-k", "o"},
    Translation{"-lM", "-l", "memsz_job=*"},
    Translation{"-lm", "-l", "process_memory=*"},
    Translation{"-lP", "-b", "*"},
    Translation{"-lp", "-l", "cpunum_job=*"},
    Translation{"-lT", "-l", "walltime=*"},
    Translation{"-lt", "-l", "process_time=*"},
    Translation{"-mb", "mail", "b"},
    Translation{"-me", "mail", "e"},
    Translation{"-mu", "-M", "*"},
    Translation{"-nr", "-r", "n"},
    Translation{"-o", "-o", "*"},
    Translation{"-p", "-p", "*"},
    Translation{"-q", "-q", "*"},
    Translation{"-r", "-N", "*"},
    Translation{"-re", "-k", "ed"},
    Translation{"-ro", "-k", "od"},
    Translation{"-s", "-S", "*"},
    Translation{"-x", "-V", ""},
    Translation{"-z", "-z", ""},
};

}  // namespace

std::vector<Option> translate_classic(const Directive& directive) {
  std::vector<Option> options;
  const auto& words = directive.words;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const auto* known = std::ranges::find(kTranslations, words[at], &Translation::classic);
    if (known == kTranslations.end()) {
      // Each vendor's NQS has options of its own.
      options.push_back({std::string(kNativeWord), words[at], directive.place});
      continue;
    }
    std::string value(known->value);
    if (value.ends_with('*')) {
      if (at + 1 == words.size()) {
        throw Mistake("directive error: " + words[at], 1, directive.place + ": " + words[at] + " needs a value");
      }
      value.replace(value.size() - 1, 1, words[++at]);
    }
    options.push_back({std::string(known->option), value, directive.place});
  }
  return options;
}

}  // namespace cjs
