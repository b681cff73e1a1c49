cjs_library(store cjs_base cjs_model SQLite::SQLite3)
cjs_unit_test(store cjs_store)

# A library of its own, so that what uses it needs no SQLite.
get_target_property(sources cjs_store SOURCES)
list(FILTER sources EXCLUDE REGEX "memory_storage\\.cpp$")
set_property(TARGET cjs_store PROPERTY SOURCES ${sources})
add_library(cjs_memory_storage STATIC memory_storage.cpp)
cjs_configure(cjs_memory_storage)
target_link_libraries(cjs_memory_storage PUBLIC cjs_model)
