cjs_embed(pipeline_pc ../../remote/pipeline_pc.sh)
cjs_embed(pipeline_step ../../remote/pipeline_step.sh)
cjs_library(pipeline_engine cjs_pipeline cjs_core cjs_admin)
cjs_link_into(cjs-core cjs_pipeline_engine)
