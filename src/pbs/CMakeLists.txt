cjs_library(pbs cjs_job)
cjs_unit_test(pbs cjs_pbs)
