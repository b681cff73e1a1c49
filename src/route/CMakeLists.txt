cjs_embed(needs ../remote/needs.sh)
cjs_library(route cjs_adapters cjs_config)
cjs_unit_test(route cjs_route)
