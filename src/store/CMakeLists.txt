cjs_library(store cjs_base SQLite::SQLite3)
cjs_unit_test(store cjs_store)
