cjs_library(admin cjs_config cjs_job cjs_bank_client)
cjs_link_into(cjs cjs_admin)
cjs_link_into(cjs-core cjs_admin)
cjs_unit_test(admin cjs_admin)
