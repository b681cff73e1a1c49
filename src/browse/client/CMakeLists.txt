# What `cjs ls`, `tail`, `get` and `clean` need. It links no SSH.
cjs_library(browse_client cjs_client)
cjs_link_into(cjs cjs_browse_client)
