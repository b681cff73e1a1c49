cjs_library(client cjs_base)
