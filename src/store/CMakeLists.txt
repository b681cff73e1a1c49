# CMake 4.3 renamed the imported target.
cjs_library(store cjs_base cjs_model ${SQLite3_LIBRARIES})
target_include_directories(cjs_store SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
cjs_unit_test(store cjs_store)

# A library of its own, so that what uses it needs no SQLite.
get_target_property(sources cjs_store SOURCES)
list(FILTER sources EXCLUDE REGEX "memory_storage\\.cpp$")
set_property(TARGET cjs_store PROPERTY SOURCES ${sources})
add_library(cjs_memory_storage STATIC memory_storage.cpp)
cjs_configure(cjs_memory_storage)
target_link_libraries(cjs_memory_storage PUBLIC cjs_model)
