cjs_library(gateway cjs_bank)
cjs_program(cjs-site SOURCES gateway_main.cpp LINK cjs_gateway)
cjs_extension(cjs_gateway cjs_route)
cjs_unit_test(gateway cjs_gateway)
