# Examples to copy. They name the installed programs by their full paths, which only `cmake --install` knows.
# Where a wheel will go is not known even then.
install(FILES clusters.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/cjs)
install(CODE "
  get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
  set(BINDIR \"${CMAKE_INSTALL_BINDIR}\")
  cmake_path(ABSOLUTE_PATH BINDIR BASE_DIRECTORY \"\${prefix}\")
  if(\"${SKBUILD}\")
    set(BINDIR /opt/cjs/bin)
  endif()
  set(share \"${CMAKE_INSTALL_DATADIR}/cjs\")
  cmake_path(ABSOLUTE_PATH share BASE_DIRECTORY \"\${prefix}\")
  foreach(name crontab cjs.service)
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/\${name}\" \"\$ENV{DESTDIR}\${share}/\${name}\" @ONLY)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${share}/\${name}\")
  endforeach()
")
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/packaging.cmake)
