cjs_embed(flow_files ../../remote/flow_files.sh)
cjs_library(flow_engine cjs_flow cjs_stage cjs_store)
cjs_extension(cjs_flow_engine)
cjs_unit_test(flow_engine cjs_flow_engine)
