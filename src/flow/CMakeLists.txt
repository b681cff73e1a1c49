cjs_library(flow cjs_client cjs_config cjs_job)
cjs_link_into(cjs cjs_flow)
add_subdirectory(engine)
add_subdirectory(library)
