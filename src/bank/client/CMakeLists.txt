# What the callers of the bank and the gateway need. It links no database.
cjs_library(bank_client cjs_client)
cjs_link_into(cjs cjs_bank_client cjs_config)
