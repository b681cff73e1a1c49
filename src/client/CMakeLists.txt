cjs_library(client cjs_base)
# In one unit with its callers, it would have them make their own copies of the encodings.
set_source_files_properties(messages.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
