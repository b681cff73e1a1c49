cjs_embed(wrapper ../remote/wrapper.sh)
cjs_embed(start ../remote/start.sh)
cjs_embed(gate ../remote/gate.sh)
cjs_embed(ask ../remote/ask.sh)
cjs_embed(launch_sh ../remote/launch.sh)
cjs_embed(launch_csh ../remote/launch.csh)

cjs_library(core cjs_client cjs_store cjs_config cjs_route cjs_adapters cjs_link cjs_stage cjs_job cjs_pbs)
# Other folders add the libraries that their extensions need with cjs_link_into(cjs-core ...).
file(GLOB extensions CONFIGURE_DEPENDS extensions/*.cpp)
cjs_program(cjs-core SOURCES core_main.cpp ${extensions} LINK cjs_core Boost::headers)
cjs_unit_test(core cjs_core)
