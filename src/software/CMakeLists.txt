cjs_library(software cjs_stage cjs_process)
