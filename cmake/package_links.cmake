# Run by cpack on the staged files. A program finds cjs-core beside the file that its link leads to.
file(MAKE_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/usr/bin)
foreach(program cjs cjs-matsum)
  file(CREATE_LINK ${CPACK_PACKAGING_INSTALL_PREFIX}/bin/${program} ${CPACK_TEMPORARY_DIRECTORY}/usr/bin/${program}
       SYMBOLIC)
endforeach()
