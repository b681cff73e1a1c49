cjs_library(base fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(cjs_base PRIVATE CJS_VERSION="${PROJECT_VERSION}")
cjs_unit_test(base cjs_base)
