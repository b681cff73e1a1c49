add_subdirectory(client)
cjs_library(bank cjs_bank_client cjs_mail cjs_route cjs_store)
cjs_unit_test(bank cjs_bank)
