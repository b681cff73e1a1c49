cjs_library(route cjs_adapters cjs_config)
