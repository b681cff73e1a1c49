cjs_library(replay cjs_base cjs_engine cjs_memory_storage LibArchive::LibArchive)
cjs_link_into(cjs cjs_replay)
cjs_unit_test(replay cjs_replay)
