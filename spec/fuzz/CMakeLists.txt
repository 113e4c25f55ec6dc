# The fuzzers have a library of their own, so that the passes and the back ends are not built.
set(core "${PROJECT_SOURCE_DIR}/core")
set(patterns base/* builder/* driver/* emit/* ir/* parse/* sema/* spmd/* target/*
             codegen/attributes codegen/machine passes/remarks/*)
list(TRANSFORM patterns REPLACE ".+" "${core}/\\0.c")
file(GLOB fuzzed_sources CONFIGURE_DEPENDS ${patterns})

add_library(fuzzed STATIC ${fuzzed_sources} $<TARGET_OBJECTS:heddle-library>)
set_target_properties(fuzzed PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # lint them once
target_include_directories(fuzzed PUBLIC "${core}" "${core}/include")
target_link_libraries(fuzzed PUBLIC heddle-llvm)
# Tracing comparisons takes a third of the time, and the dictionary has what it would find.
set(coverage -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)
target_compile_options(fuzzed PUBLIC "$<$<C_COMPILER_ID:Clang>:${coverage}>")

add_library(fuzz-harness STATIC harness.c)
target_link_libraries(fuzz-harness PUBLIC fuzzed)

foreach(name preprocessor checker emitter cache)
  add_executable(fuzz-${name} ${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE fuzz-harness -fsanitize=fuzzer)
  if(NOT name STREQUAL "cache")
    target_sources(fuzz-${name} PRIVATE token_mutator.c)
  endif()
endforeach()
target_compile_definitions(fuzz-cache PRIVATE "STORE=\"${CMAKE_CURRENT_BINARY_DIR}/store\"")

add_executable(cache-seeds cache_seeds.c)
target_link_libraries(cache-seeds PRIVATE fuzz-harness)
