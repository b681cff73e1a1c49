cjs_library(engine cjs_model cjs_route)
cjs_unit_test(engine cjs_engine cjs_store)
