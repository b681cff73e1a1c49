cjs_library(pipeline cjs_config)
cjs_unit_test(pipeline cjs_pipeline)
add_subdirectory(engine)
