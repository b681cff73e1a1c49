#include "link/handshake.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "embedded/agent.hpp"
#include "embedded/file_facts.hpp"
#include "link/child.hpp"
#include "link/frames.hpp"

namespace cjs {
namespace {

constexpr std::chrono::milliseconds kHandshakeStep{100};
constexpr int kStepsBetweenGreetings = 30;
constexpr std::size_t kKeptBannerBytes = 8192;

// One line that sh, csh and fish all read alike: no "!", no backslash, no quote within quotes.
//
// A shell whose $0 does not show it to be a login shell is replaced by one, which must be greeted again. Otherwise it
// becomes a /bin/sh that leads a process group and waits for the line that starts with the mark. Shells read ahead,
// so that line can be sent only after "ready". Anyone can see the mark with ps, which is why it is not the word.
//
// A profile may have made `exec` an alias, which the quotes avoid, or a function, which `builtin` does. Where /bin/sh
// is bash, it also inherits functions and options.
std::string greeting(const std::string& mark, bool known_login_shell) {
  const std::string command = fmt::format(
      R"(e''xec /bin/sh -c 'set +eu; unset -f cd echo kill printf read setsid; case $CJS_LOGIN$1 in -*) ;; *) echo {0}"" again; cd; export CJS_LOGIN=-; )"
      R"(exec "${{SHELL:-/bin/sh}}" -l;; esac; kill -0 -$$ 2>/dev/null || exec setsid /bin/sh -c "$2" cjs-agent; )"
      R"(exec /bin/sh -c "$2" cjs-agent' sh {1} )"
      R"('echo {0}"" ready; while IFS= read -r l; do case $l in {0}=*) eval "$l";; esac; done')",
      mark, known_login_shell ? "-" : "\"$0\"");
  return fmt::format("{0}; builtin {0}\n", command);
}

std::string agent_line(const std::string& mark, const std::string& word, const std::string& name) {
  const std::string text = std::string(embedded::file_facts) + "\n" + std::string(embedded::agent);
  return fmt::format(R"({}=; cjs_word={} cjs_name={} cjs_nl=$(printf '\n.'); cjs_nl=${{cjs_nl%.}}; eval {})"
                     "\n",
                     mark, word, name, quote_on_one_line(text));
}

// Removes all up to the end of `sign`, if it is there.
bool skip_past(std::string& text, const std::string& sign) {
  const std::size_t at = text.find(sign);
  if (at != std::string::npos) text.erase(0, at + sign.size());
  return at != std::string::npos;
}

}  // namespace

std::string_view file_facts_script() { return embedded::file_facts; }

void start_agent(Stream& stream, const LoginAttempt& attempt, const std::string& word, const std::string& name) {
  using Clock = std::chrono::steady_clock;
  const std::string mark = "cjs" + random_hex(12);
  const std::string hello = greeting(mark, !attempt.login.ssh.empty());
  std::string unsent = hello;
  std::string said;
  const auto with_last_words = [&](const std::string& cause) {
    return LinkError(trim(said).empty() ? cause : cause + "; it said: " + last_lines(said));
  };

  bool ready = false;
  Clock::duration waited{};
  Clock::duration greeted{};
  while (!skip_past(said, "\n" + word + " 0\n")) {
    if (attempt.stop.stop_requested()) throw LinkError("the link is closed");
    if (waited > attempt.patience) {
      throw with_last_words(fmt::format("no shell answered within {} s", attempt.patience.count()));
    }
    if (skip_past(said, mark + " again\n")) unsent += hello;
    if (skip_past(said, mark + " ready\n")) {
      ready = true;
      unsent += agent_line(mark, word, name);
    }
    // A start-up file that reads its input swallows a greeting. One too many is skipped.
    if (!ready && waited - greeted > kStepsBetweenGreetings * kHandshakeStep) {
      greeted = waited;
      unsent += hello;
    }
    if (said.size() > kKeptBannerBytes) said.erase(0, said.size() - kKeptBannerBytes);

    const auto before = Clock::now();
    try {
      if (!unsent.empty()) unsent.erase(0, stream.write(unsent));
      wait_here(stream.next_wait(kHandshakeStep, !unsent.empty()));
      said += stream.read();
    } catch (const LoginRefused&) {
      throw;
    } catch (const LinkError& error) {
      throw with_last_words(error.what());
    }
    waited += std::min<Clock::duration>(Clock::now() - before, 2 * kHandshakeStep);  // not the user's time at a prompt
  }
  stream.logged_in();
}

}  // namespace cjs
