# The .deb and the tarball that `cpack` writes.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME heddle)
set(CPACK_PACKAGE_FILE_NAME "heddle-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Embeddable compiler for SPMD kernels")
set(CPACK_PACKAGE_DESCRIPTION "Heddle compiles kernels in the ISPC language to x86 SIMD code and to
PTX, ahead of time or inside a running program. This package holds the
command, the C library, the runtime library and the Lua 5.4 module.")
set(CPACK_PACKAGE_CONTACT "unspecified" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS lua5.4)

# CPack's own shlibs file comes with a warning about the Lua module, which has no soname.
get_target_property(abi heddle-shared SOVERSION)
set(control "${PROJECT_BINARY_DIR}/deb-control")
math(EXPR next_minor "${PROJECT_VERSION_MINOR} + 1")
file(WRITE "${control}/shlibs" "libheddle ${abi} heddle (>= ${PROJECT_VERSION}), "
                               "heddle (<< ${PROJECT_VERSION_MAJOR}.${next_minor})\n")
file(WRITE "${control}/triggers" "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${control}/shlibs" "${control}/triggers")

include(CPack)
