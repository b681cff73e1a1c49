#include "cli/pbs/front.hpp"

int main(int argc, char** argv) { return cjs::qsub_main({argv + 1, argv + argc}); }
