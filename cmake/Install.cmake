# What `cmake --install` writes. Files refer to each other by relative paths, so a prefix can move.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(HEDDLE_INSTALL_LUADIR "${CMAKE_INSTALL_LIBDIR}/lua/5.4" CACHE STRING
    "Where the Lua module goes, under the prefix")
set(doc_folder "${CMAKE_INSTALL_DATAROOTDIR}/doc/heddle")
set(cmake_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Heddle")
set(staged "${PROJECT_BINARY_DIR}/to-install")

# The path from one installed folder to another. Each is absolute, or under the prefix.
function(heddle_path_between result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY "${from}")
  set(${result} "${to}" PARENT_SCOPE)
endfunction()

heddle_path_between(to_library "${HEDDLE_INSTALL_LUADIR}" "${CMAKE_INSTALL_LIBDIR}")
set_target_properties(heddle-module PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}")

install(TARGETS heddle EXPORT Heddle COMPONENT heddle-command)
install(TARGETS heddle-module EXPORT Heddle
        LIBRARY DESTINATION "${HEDDLE_INSTALL_LUADIR}" COMPONENT heddle-module)
install(TARGETS heddle-shared heddle-runtime heddle-lua EXPORT Heddle
        LIBRARY COMPONENT heddle-library NAMELINK_COMPONENT heddle-development
        ARCHIVE COMPONENT heddle-development
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
foreach(holder heddle-library heddle-command)
  install(DIRECTORY notices DESTINATION "${doc_folder}" COMPONENT ${holder})
endforeach()
install(DIRECTORY core/include/heddle TYPE INCLUDE COMPONENT heddle-development
        PATTERN internal EXCLUDE)

install(FILES README.md CHANGELOG.md DESTINATION "${doc_folder}" COMPONENT heddle-docs)
install(DIRECTORY docs examples pipelines targets DESTINATION "${doc_folder}" COMPONENT heddle-docs)
# The module holds its scripts. These copies give their types to a language server.
install(DIRECTORY lua-bindings/heddle DESTINATION "${CMAKE_INSTALL_DATADIR}/heddle/lua"
        COMPONENT heddle-docs)

# A project is compiled against what it finds, and its source works with every later release.
write_basic_package_version_file("${staged}/HeddleConfigVersion.cmake"
                                 COMPATIBILITY AnyNewerVersion)
install(EXPORT Heddle NAMESPACE Heddle:: FILE HeddleTargets.cmake DESTINATION "${cmake_folder}"
        COMPONENT heddle-development)
install(FILES cmake/HeddleConfig.cmake cmake/HeddleKernels.cmake
              "${staged}/HeddleConfigVersion.cmake"
        DESTINATION "${cmake_folder}" COMPONENT heddle-development)

function(heddle_install_pkg_config name description libraries)
  set(folder "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
  heddle_path_between(to_headers "${folder}" "${CMAKE_INSTALL_INCLUDEDIR}")
  heddle_path_between(to_command "${folder}" "${CMAKE_INSTALL_BINDIR}")
  configure_file(cmake/heddle.pc.in "${staged}/${name}.pc" @ONLY)
  install(FILES "${staged}/${name}.pc" DESTINATION "${folder}" COMPONENT heddle-development)
endfunction()

heddle_install_pkg_config(heddle "Compiles SPMD kernels inside a program" "-lheddle")
heddle_install_pkg_config(heddle-runtime "What kernels compiled ahead of time need"
                          "-lheddle-runtime -pthread -lm -ldl")
heddle_install_pkg_config(heddle-lua "Heddle's module, for a host's own Lua 5.4"
                          "-lheddle-lua -lheddle -lm")
