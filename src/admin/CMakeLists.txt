cjs_library(admin cjs_config cjs_job cjs_bank_client)
# It uses the encodings of other folders, which it would try to make again if it saw wire_fields.hpp.
set_source_files_properties(client.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
cjs_link_into(cjs cjs_admin)
cjs_link_into(cjs-core cjs_admin)
cjs_unit_test(admin cjs_admin)
