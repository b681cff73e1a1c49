cjs_library(admin cjs_config cjs_job cjs_bank_client)
cjs_link_into(cjs cjs_admin)
cjs_extension(cjs_admin cjs_adapters cjs_link)
cjs_unit_test(admin cjs_admin)
