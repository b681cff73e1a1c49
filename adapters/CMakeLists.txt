cjs_embed(host host.sh)
cjs_library(adapters cjs_base cjs_config cjs_job)
cjs_unit_test(adapters cjs_adapters)
