cjs_library(daemon cjs_slurm cjs_engine cjs_cluster cjs_software cjs_browse cjs_view cjs_store cjs_client cjs_mail Boost::headers)
# Each feature adds its own glue with cjs_extension().
cjs_program(cjs-core SOURCES daemon_main.cpp LINK cjs_daemon)
cjs_unit_test(daemon cjs_daemon)
