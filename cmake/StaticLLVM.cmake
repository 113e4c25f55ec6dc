# Defines heddle-llvm: the parts of LLVM 22 that Heddle uses, linked statically and hidden, so that
# a host may load any other LLVM. LLVM's own CMake package would need C++, z3 and libxml2.

find_program(HEDDLE_LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED
             DOC "llvm-config of LLVM 22")

function(heddle_ask_llvm result)
  execute_process(COMMAND "${HEDDLE_LLVM_CONFIG}" ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

heddle_ask_llvm(llvm_version --version)
if(NOT llvm_version MATCHES "^22\\.")
  message(FATAL_ERROR "Heddle needs LLVM 22, but ${HEDDLE_LLVM_CONFIG} is ${llvm_version}. "
                      "Pass -DHEDDLE_LLVM_CONFIG=<llvm-config of LLVM 22>.")
endif()

heddle_ask_llvm(llvm_bin --bindir)
heddle_ask_llvm(llvm_include --includedir)
heddle_ask_llvm(llvm_lib --libdir)
heddle_ask_llvm(llvm_archives --link-static --libnames
                x86 nvptx orcjit passes irreader bitreader bitwriter linker)
separate_arguments(llvm_archives)
# One archive has the two names by which a debugger finds loaded code. They must be exported, so the
# rest of it is left for a version script to hide.
set(llvm_hidden ${llvm_archives})
list(REMOVE_ITEM llvm_hidden libLLVMOrcTargetProcess.a)
list(JOIN llvm_hidden ":" llvm_hidden)
list(TRANSFORM llvm_archives PREPEND "${llvm_lib}/")

# A program that has no other C++ may set HEDDLE_STATIC_CXX, and starts sooner for it.
set(cxx_library "$<IF:$<BOOL:$<TARGET_PROPERTY:HEDDLE_STATIC_CXX>>,-l:libstdc++.a,stdc++>")

add_library(heddle-llvm INTERFACE IMPORTED GLOBAL)
target_include_directories(heddle-llvm INTERFACE "${llvm_include}")
target_link_libraries(heddle-llvm INTERFACE ${llvm_archives} "${cxx_library}" m z zstd
                                            ${CMAKE_DL_LIBS} Threads::Threads)
# LLVM never frees its process-wide tables, so a library that holds it stays loaded.
target_link_options(heddle-llvm INTERFACE LINKER:--exclude-libs,${llvm_hidden} LINKER:-z,nodelete)

# Some of the archives carry debug info, of a form that stops Valgrind 3.19.
target_link_options(heddle-llvm INTERFACE "$<$<CONFIG:Release,MinSizeRel>:LINKER:--strip-debug>")

# lld links these archives several times sooner than GNU ld.
if(EXISTS "${llvm_bin}/ld.lld")
  target_link_options(heddle-llvm INTERFACE "-B${llvm_bin}" -fuse-ld=lld)
endif()
