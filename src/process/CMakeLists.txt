# Boost.Process is a compiled library from Boost 1.86 on.
find_package(Boost CONFIG QUIET OPTIONAL_COMPONENTS process)
cjs_library(process cjs_base Boost::headers $<TARGET_NAME_IF_EXISTS:Boost::process>)
target_compile_definitions(cjs_process PRIVATE BOOST_PROCESS_USE_STD_FS)
cjs_unit_test(process cjs_process)
