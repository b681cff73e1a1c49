find_library(CCTZ_LIBRARY cctz REQUIRED)
cjs_library(config cjs_base yaml-cpp ${CCTZ_LIBRARY})
cjs_unit_test(config cjs_config)
