file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulate ${sources})
cjs_configure(simulate)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
target_link_libraries(simulate PRIVATE cjs_core fmt::fmt)

add_test(NAME simulation COMMAND simulate jobs 5000)
foreach(safeguard revocation read-back commit-first)
  add_test(NAME simulation_without_${safeguard} COMMAND simulate without ${safeguard})
endforeach()
# In a unity unit GCC takes a coroutine's frame, which holds file-local types, for part of a header.
target_compile_options(simulate PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
