# What the callers of the bank and the gateway need. It links no database.
cjs_library(bank_client cjs_client)
# It sends types whose fields are named elsewhere, so it must not see the templates that messages.cpp includes.
set_source_files_properties(gateway.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
cjs_link_into(cjs cjs_bank_client cjs_config)
