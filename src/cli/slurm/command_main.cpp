#include "cli/slurm/front.hpp"

int main(int argc, char** argv) { return cjs::slurm_command_main(CJS_PROGRAM, {argv + 1, argv + argc}); }
