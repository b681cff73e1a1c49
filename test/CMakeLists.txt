if(NOT CJS_TESTS)
  return()
endif()

add_library(cjs_test_main STATIC EXCLUDE_FROM_ALL unit/main.cpp)
target_compile_options(cjs_test_main PRIVATE -O0)
target_compile_definitions(cjs_test_main PUBLIC CATCH_CONFIG_FAST_COMPILE)
target_link_libraries(cjs_test_main PUBLIC Catch2::Catch2)

add_test(NAME layers COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-layers)

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
