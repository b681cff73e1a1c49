cjs_embed(agent ../remote/agent.sh)
cjs_embed(file_facts ../remote/file_facts.sh)
cjs_library(link cjs_process ssh Boost::headers)
cjs_unit_test(link cjs_link)

add_executable(link_speed EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/test/bench/link_speed.cpp)
cjs_configure(link_speed)
set_target_properties(link_speed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
target_link_libraries(link_speed PRIVATE cjs_link)
