# The toolchain of scripts/package: conda-forge's compiler for glibc 2.17, and the libraries that the script gathered.
set(work $ENV{CJS_PACKAGE_WORK})
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{CJS_PACKAGE_PROCESSOR})
set(triple ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(libraries ${work}/${CMAKE_SYSTEM_PROCESSOR}/libraries)

set(CMAKE_C_COMPILER ${work}/tools/bin/${triple}-gcc)
set(CMAKE_CXX_COMPILER ${work}/tools/bin/${triple}-g++)
set(CMAKE_CXX_COMPILER_LAUNCHER ${work}/tools/bin/ccache)
set(CMAKE_FIND_ROOT_PATH ${libraries} ${work}/headers ${work}/tools/${triple}/sysroot)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_FLAGS_INIT "-fstack-protector-strong -ffunction-sections -fdata-sections -ffile-prefix-map=${work}=.")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})

# The compiler's own specs would write its folder into every program, as a place to look for libraries.
# An RPATH, unlike a RUNPATH, comes before the LD_LIBRARY_PATH that a site's modules set.
set(linking "-specs=${work}/${CMAKE_SYSTEM_PROCESSOR}/specs -static-libstdc++ -L${libraries}/lib \
-Wl,-rpath-link,${libraries}/lib,--as-needed,--gc-sections,--disable-new-dtags,-z,relro,-z,now")
set(CMAKE_EXE_LINKER_FLAGS_INIT "${linking} -static-libgcc")
# An exception leaves libcjs for its caller's code, so both must use the one unwinder.
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${linking})
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib/cjs)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# For the static libarchive.
set(CMAKE_CXX_STANDARD_LIBRARIES "-lz -ldl" CACHE STRING "")
