// cjs-stripe: `cjs stripe` without the rest of cjs, small enough to go along with a job.
#include "stripe/command.hpp"

int main(int argc, char** argv) {
  return cjs::stripe::run_command({argv + 1, argv + argc}, [] { return std::vector<std::string>(); });
}
