cjs_library(site cjs_bank)
cjs_program(cjs-site SOURCES site_main.cpp LINK cjs_site)
cjs_extension(cjs_site cjs_route)
cjs_unit_test(site cjs_site)
