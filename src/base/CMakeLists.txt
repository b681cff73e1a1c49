cjs_library(base fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(cjs_base PRIVATE CJS_VERSION="${PROJECT_VERSION}")
# The kernel's <linux/stat.h> and the <sys/stat.h> of glibc 2.28 cannot share a unit.
set_source_files_properties(linux.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
cjs_unit_test(base cjs_base)
