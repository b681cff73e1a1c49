# bash-completion loads a file by the name of the command.
foreach(program cjs qsub qstat qdel qhold qrls qalter qsig qrerun qselect tracejob pbsnodes)
  install(FILES cjs.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${program})
endforeach()
