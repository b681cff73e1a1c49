cjs_library(race cjs_adapters)
cjs_unit_test(race cjs_race)
