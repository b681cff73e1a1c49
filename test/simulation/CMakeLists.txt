file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(simulate ${sources})
cjs_configure(simulate)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
# Of cjs_cluster it uses only the gate's parser.
target_link_libraries(simulate PRIVATE cjs_engine cjs_memory_storage cjs_cluster fmt::fmt)
# In a unity unit GCC takes a coroutine's frame, which holds file-local types, for part of a header.
target_compile_options(simulate PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# Clang 14 cannot assemble a coroutine that has this check.
target_compile_options(simulate PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

add_test(NAME simulation COMMAND simulate histories 3000)
# A restore, qrls and qhold, with a copy that has begun since the backup.
add_test(NAME simulation_of_a_late_hold COMMAND simulate histories 1 399271)
# A restore, and a look that misses the ticket while the wrapper renames it.
add_test(NAME simulation_of_a_hidden_ticket COMMAND simulate histories 1 364802)
# A snapshot that fails once, and a clock that jumps back.
add_test(NAME simulation_of_a_failed_snapshot COMMAND simulate histories 1 737799)
# A runner that was requeued, and is at work again before its site says so.
add_test(NAME simulation_of_a_runner_back_at_work COMMAND simulate histories 1 97437)
# An heir whose own job still waits in the queue.
add_test(NAME simulation_of_an_heir_in_the_queue COMMAND simulate histories 1 84248)
# A packed job that is deleted after its gate was purged.
add_test(NAME simulation_of_a_job_beyond_orders COMMAND simulate histories 1 191449)
# A bundle whose last subjob is deleted and leaves no witness, on a login node that lags.
add_test(NAME simulation_of_an_unwitnessed_bundle COMMAND simulate histories 1 542141)
# A bundle that loses some tickets before its runner is requeued.
add_test(NAME simulation_of_purged_members COMMAND simulate histories 1 643301)
# A bundle that is purged and deleted, with one subjob running and the next being withdrawn.
add_test(NAME simulation_of_a_stuck_withdrawal COMMAND simulate histories 1 900897)
# A runner that takes a job which was offered under its cluster's new address.
add_test(NAME simulation_of_a_runner_under_a_former_address COMMAND simulate histories 1 270717)
# A scheduler that denies a running job, and one reading of its pulse that arrives late.
add_test(NAME simulation_of_a_late_pulse COMMAND simulate histories 1 424427)
# A bundle that has ended, and has lost its runner's name and one subjob's end.
add_test(NAME simulation_of_a_purged_end COMMAND simulate histories 1 539289)
# A purged bundle in which one subjob has ended, and the one that runs is deleted.
add_test(NAME simulation_of_an_ended_sibling COMMAND simulate histories 1 676649)
# A purged bundle whose running subjob is deleted, while the next is wanted and may have begun.
add_test(NAME simulation_of_a_sibling_in_doubt COMMAND simulate histories 1 974265)
