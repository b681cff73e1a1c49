cjs_library(job cjs_base)
cjs_unit_test(job cjs_job)
