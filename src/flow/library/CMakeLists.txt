# libcjs: shared, so that a program which uses it needs none of our dependencies to build.
add_library(libcjs SHARED sequence.cpp)
cjs_configure(libcjs)
set_target_properties(libcjs PROPERTIES OUTPUT_NAME cjs EXPORT_NAME cjs VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_libraries(libcjs PRIVATE cjs_flow ${CMAKE_DL_LIBS})
target_link_options(libcjs PRIVATE LINKER:--exclude-libs,ALL)
target_compile_features(libcjs INTERFACE cxx_std_17)
file(RELATIVE_PATH programs ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
target_compile_definitions(libcjs PRIVATE CJS_PROGRAMS_FROM_LIBRARY="${programs}")

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(cjsConfigVersion.cmake COMPATIBILITY SameMinorVersion)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/cjs)
install(TARGETS libcjs EXPORT cjs INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT cjs NAMESPACE cjs:: FILE cjsConfig.cmake DESTINATION ${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cjsConfigVersion.cmake DESTINATION ${package})
install(FILES ${PROJECT_SOURCE_DIR}/include/cjs/sequence.hpp ${PROJECT_SOURCE_DIR}/include/cjs/error.hpp
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/cjs)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/etc/examples/sequence DESTINATION ${CMAKE_INSTALL_DATADIR}/cjs/examples)
