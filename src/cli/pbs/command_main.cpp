#include "cli/pbs/front.hpp"

int main(int argc, char** argv) { return cjs::command_main(CJS_PROGRAM, {argv + 1, argv + argc}); }
