cjs_embed(pipeline_pc ../../remote/pipeline_pc.sh)
cjs_embed(pipeline_step ../../remote/pipeline_step.sh)
cjs_library(pipeline_engine cjs_pipeline cjs_stage cjs_store cjs_client cjs_job)
cjs_extension(cjs_pipeline_engine)
