add_subdirectory(client)
cjs_embed(browse ../remote/browse.sh)
cjs_library(browse cjs_browse_client cjs_stage)
cjs_unit_test(browse cjs_browse)
