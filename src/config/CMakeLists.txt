cjs_library(config cjs_base cjs_traits $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp> absl::time)
cjs_unit_test(config cjs_config)
