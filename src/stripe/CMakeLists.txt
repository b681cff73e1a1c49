# Results striped over storage servers: `cjs stripe`, and cjs-stripe, which is that command for jobs.

cjs_library(stripe Threads::Threads)
cjs_program(cjs-stripe SOURCES stripe_main.cpp LINK cjs_stripe)
# Clusters build these sources with their own, often older, compilers.
set_target_properties(cjs_stripe cjs-stripe PROPERTIES CXX_STANDARD 17)
target_compile_options(cjs_stripe PRIVATE $<$<CONFIG:Release>:-O3>)
cjs_link_into(cjs cjs_stripe cjs_config)
cjs_unit_test(stripe cjs_stripe)

# A job takes the sources along, for nodes where the program does not run.
file(GLOB sources CONFIGURE_DEPENDS *.cpp *.hpp)
set(copy ${PROJECT_BINARY_DIR}/share/cjs/stripe)
add_custom_command(
  OUTPUT sources.stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${copy}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${copy}
  COMMAND ${CMAKE_COMMAND} -E copy ${sources} ${copy}
  COMMAND ${CMAKE_COMMAND} -E touch sources.stamp
  DEPENDS ${sources}
  VERBATIM)
add_custom_target(stripe_sources ALL DEPENDS sources.stamp)
cmake_path(SET share NORMALIZE ${CMAKE_INSTALL_BINDIR}/../share/cjs)
install(DIRECTORY ${copy} DESTINATION ${share})
