# The few kinds of target that the project has.

function(cjs_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src
                                               ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-missing-field-initializers
                                           $<$<BOOL:${CJS_WERROR}>:-Werror>>)
  # GCC 12 reports overlaps and uninitialised reads inside its own std::string and std::optional (bugs 105329, 80635).
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict -Wno-maybe-uninitialized>)
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${CJS_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  if(CJS_SANITIZE)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${CJS_SANITIZE}
                                             -fno-sanitize-recover=all -g1>)
    target_link_options(${target} PRIVATE -fsanitize=${CJS_SANITIZE})
  endif()
endfunction()

# cjs_library(NAME libraries...): cjs_NAME, from every .cpp file in this folder but *_main.cpp and *extension.cpp.
function(cjs_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "(_main|extension)\\.cpp$")
  # Code in one unit with base/wire_fields.hpp would try to make its own copies of other folders' encodings.
  set_source_files_properties(messages.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  add_library(cjs_${name} STATIC ${sources})
  cjs_configure(cjs_${name})
  target_link_libraries(cjs_${name} PUBLIC ${ARGN})
endfunction()

# cjs_program(NAME SOURCES files... LINK libraries...): an installed program.
function(cjs_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  cjs_configure(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  install(TARGETS ${name})
endfunction()

# cjs_unit_test(NAME libraries...): NAME_test, from test/unit/NAME/*.cpp.
function(cjs_unit_test name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/test/unit/${name}/*.cpp)
  if(NOT CJS_TESTS OR NOT sources)
    return()
  endif()
  add_executable(${name}_test EXCLUDE_FROM_ALL ${sources})
  add_dependencies(tests ${name}_test)
  cjs_configure(${name}_test)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE CJS_TEST_DIR="${PROJECT_SOURCE_DIR}/test")
  target_link_libraries(${name}_test PRIVATE cjs_test_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

# cjs_embed(NAME FILE): the header "embedded/NAME.hpp", with FILE's text as cjs::embedded::NAME.
# Whole-line comments and indentation are left out of what crosses the link.
function(cjs_embed name path)
  cmake_path(ABSOLUTE_PATH path)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(REGEX REPLACE "\n *# [^\n]*" "" text "${text}")
  string(REGEX REPLACE "\n +" "\n" text "${text}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/embedded/${name}.hpp @ONLY CONTENT [=[
#pragma once
#include <string_view>
namespace cjs::embedded {
inline constexpr std::string_view @name@ = R"cjs_embedded(@text@)cjs_embedded";
}
]=])
endfunction()

# cjs_link_into(PROGRAM libraries...): for `cjs` and `cjs-core`, which hold code from many folders.
function(cjs_link_into program)
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [[${PROJECT_SOURCE_DIR}]] CALL cjs_link_now ${program} [[${ARGN}]])")
endfunction()
function(cjs_link_now program)
  if(TARGET ${program})
    target_link_libraries(${program} PRIVATE ${ARGN})
  endif()
endfunction()

# cjs_extension(libraries...): adds this folder's *extension.cpp files, and the libraries they need, to cjs-core.
# They register themselves, so the linker would drop them from a static library.
function(cjs_extension)
  file(GLOB sources CONFIGURE_DEPENDS *extension.cpp)
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [[${PROJECT_SOURCE_DIR}]] CALL cjs_add_to_core [[${sources}]])")
  cjs_link_into(cjs-core ${ARGN})
endfunction()
function(cjs_add_to_core sources)
  target_sources(cjs-core PRIVATE ${sources})
endfunction()
