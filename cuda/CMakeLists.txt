# cjs-matsum, and the job templates.

cjs_library(matsum cjs_stripe)
# Clusters build these sources with their own, often older, compilers.
set_target_properties(cjs_matsum PROPERTIES CXX_STANDARD 17)
target_compile_options(cjs_matsum PRIVATE $<$<CONFIG:Release>:-O3>)
cjs_program(cjs-matsum SOURCES matsum_main.cpp LINK cjs_matsum)
set_target_properties(cjs-matsum PROPERTIES CXX_STANDARD 17)
cjs_unit_test(matsum cjs_matsum)

if(CJS_TESTS)
  add_library(matsum_cpu_bench MODULE EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/test/bench/matsum_cpu.cpp)
  cjs_configure(matsum_cpu_bench)
  target_compile_options(matsum_cpu_bench PRIVATE -O3 -march=native)
  target_link_libraries(matsum_cpu_bench PRIVATE cjs_matsum)
  set_target_properties(matsum_cpu_bench PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
endif()

option(CJS_CUDA "Build the GPU path of cjs-matsum if nvcc is found" ON)
set(CJS_NVCC_FLAGS "" CACHE STRING "More flags for nvcc, e.g. -arch=sm_90; its default is compiled again for newer GPUs")
if(CJS_CUDA)
  find_package(CUDAToolkit 11 QUIET)
endif()

# nvcc is called directly. Enabling CUDA as a language would slow every configure, and put .cu files in the way of the
# unity build and clang-tidy.
function(cjs_add_cuda_source target source)
  cmake_path(GET source STEM stem)
  separate_arguments(flags UNIX_COMMAND "${CJS_NVCC_FLAGS}")
  add_custom_command(
    OUTPUT ${stem}.o
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -O2 -Xcompiler=-fPIC,-Wall,-Wextra ${flags}
            $<$<BOOL:${CJS_WERROR}>:-Werror=all-warnings> -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/src
            -MD -MF ${stem}.d -c ${source}
            -o ${CMAKE_CURRENT_BINARY_DIR}/${stem}.o
    DEPENDS ${source}
    DEPFILE ${stem}.d
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${target} PRIVATE ${stem}.o)
  target_link_libraries(${target} PRIVATE CUDA::cudart_static)
endfunction()

if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  cjs_add_cuda_source(cjs-matsum ${CMAKE_CURRENT_SOURCE_DIR}/gpu.cu)
  target_compile_definitions(cjs-matsum PRIVATE MATSUM_WITH_CUDA)
  if(CJS_TESTS AND TARGET CUDA::cublas)
    add_executable(matsum_gpu_bench)
    cjs_add_cuda_source(matsum_gpu_bench ${PROJECT_SOURCE_DIR}/test/bench/matsum_gpu.cu)
    target_link_libraries(matsum_gpu_bench PRIVATE CUDA::cublas)
    set_target_properties(matsum_gpu_bench PROPERTIES LINKER_LANGUAGE CXX
                                                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  endif()
endif()

# `cjs template` looks in ../share/cjs/templates from its own directory, in the build tree as when installed.
set(templates ${PROJECT_BINARY_DIR}/share/cjs/templates)
file(GLOB_RECURSE template_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/etc/templates/*)
file(GLOB matsum_sources CONFIGURE_DEPENDS *.cpp *.hpp *.cu *.cuh)
set(stripe_sources)
foreach(part arguments array crc32c dealer io json manifest server striper upload workers)
  file(GLOB found ${PROJECT_SOURCE_DIR}/src/stripe/${part}.?pp)
  list(APPEND stripe_sources ${found})
endforeach()
add_custom_command(
  OUTPUT templates.stamp
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${templates}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/etc/templates ${templates}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${templates}/matrix-sum/src/stripe
  COMMAND ${CMAKE_COMMAND} -E copy ${matsum_sources} ${templates}/matrix-sum/src
  COMMAND ${CMAKE_COMMAND} -E copy ${stripe_sources} ${templates}/matrix-sum/src/stripe
  COMMAND ${CMAKE_COMMAND} -E touch templates.stamp
  DEPENDS ${template_files} ${matsum_sources} ${stripe_sources}
  VERBATIM)
add_custom_target(templates ALL DEPENDS templates.stamp)
cmake_path(SET share NORMALIZE ${CMAKE_INSTALL_BINDIR}/../share/cjs)
install(DIRECTORY ${templates} DESTINATION ${share})
