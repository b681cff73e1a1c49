#include "cli/slurm/sbatch.hpp"

int main(int argc, char** argv) { return cjs::sbatch_main({argv + 1, argv + argc}); }
