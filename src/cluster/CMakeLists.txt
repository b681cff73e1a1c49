foreach(script ask bundle commands direct_output gate gate_look hazards limits nodes packed pbsdsh runner slots spool srun
    start steps stripe trial wrapper)
  cjs_embed(${script} ../remote/${script}.sh)
endforeach()
cjs_embed(launch_sh ../remote/launch.sh)
cjs_embed(launch_csh ../remote/launch.csh)
cjs_embed(enter ../remote/enter.any)

cjs_library(cluster cjs_model cjs_route cjs_adapters cjs_link cjs_stage cjs_job cjs_software)
cjs_unit_test(cluster cjs_cluster)
