cjs_library(store cjs_base cjs_race SQLite::SQLite3)
cjs_unit_test(store cjs_store)
