foreach(script discover host nqs pbs scheduler slurm)
  cjs_embed(${script} ${script}.sh)
endforeach()
cjs_library(adapters cjs_base cjs_config cjs_job)
cjs_unit_test(adapters cjs_adapters)

# A library of its own, since the configuration is checked with it, and the adapters read the configuration.
get_target_property(sources cjs_adapters SOURCES)
list(FILTER sources EXCLUDE REGEX "traits\\.cpp$")
set_property(TARGET cjs_adapters PROPERTY SOURCES ${sources})
add_library(cjs_traits STATIC traits.cpp)
cjs_configure(cjs_traits)
