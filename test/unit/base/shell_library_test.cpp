#include "base/shell_library.hpp"

#include <catch2/catch.hpp>

TEST_CASE("a script carries the functions that it needs, once each, and no others") {
  const cjs::ShellLibrary library{"# heading\nouter() {\ninner\nouter\n}\n\nunused() { :; }\n", "inner() (:)\n"};
  CHECK(library.script("outer 'a b'") == "outer() {\ninner\nouter\n}\ninner() (:)\nouter 'a b'");
  CHECK(library.script("inner_most") == "inner_most");
}
