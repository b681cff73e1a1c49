cjs_library(model cjs_race cjs_config cjs_job cjs_route)
