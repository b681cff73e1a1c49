#include "cli/pbs/front.hpp"

int main(int, char** argv) { return cjs::command_main(CJS_PROGRAM, argv); }
