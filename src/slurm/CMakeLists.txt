cjs_library(slurm cjs_pbs)
cjs_unit_test(slurm cjs_slurm)
