cjs_library(client cjs_process)
