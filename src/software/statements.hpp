// A script's commands, with the paths that their words stand for. Pure.
#pragma once

#include <string>
#include <vector>

#include "cjs/job.hpp"
#include "stage/mentions.hpp"

namespace cjs {

struct Statement {
  struct Word {
    std::string text;  // without quotes; empty if the shell would expand any of it
    std::string typed;
    std::string pattern;  // as Mention::pattern; empty for an option, or a program that is looked for on PATH
    std::size_t begin = 0;
    std::size_t end = 0;

    std::string program() const;  // the last part of its path
    std::string path() const;     // empty unless the pattern stands for just one
    // As the program gets it, if that is known: with a variable in it, it is taken for a path.
    std::string value() const { return text.empty() ? path() : text; }
  };
  std::vector<Word> words;        // from the program on
  std::vector<Mention> mentions;  // also of parts of words, and in here-documents
  int line = 0;
  std::size_t begin = 0;  // in the script, with the variables that are set for it
  std::size_t end = 0;

  bool is_shell() const { return !words.empty() && end != 0; }
  const std::string& text_at(std::size_t index) const;  // empty past the end
  // Where it runs, going by its word at `index`, which is a plain name.
  std::string directory(std::size_t index) const;
};

// The first is of the job's variables, and the second of its #! line. Text in another language has one for each line.
std::vector<Statement> statements_of(const JobSpec& job);

}  // namespace cjs
