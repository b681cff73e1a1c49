cjs_library(race)
cjs_unit_test(race cjs_race)
