cjs_library(view cjs_engine cjs_pbs)
