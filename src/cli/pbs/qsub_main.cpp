#include "cli/pbs/front.hpp"

int main(int, char** argv) { return cjs::qsub_main(argv); }
