cjs_library(store cjs_base cjs_model SQLite::SQLite3)
cjs_unit_test(store cjs_store)
