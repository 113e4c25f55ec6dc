# The C parts of the benchmarks.
heddle_add_lua_module(bench_native native.c)
target_link_libraries(bench_native PRIVATE m ${CMAKE_DL_LIBS})

add_executable(bench-loading loading.c)
target_link_libraries(bench-loading PRIVATE heddle-shared)

add_executable(bench-embed embed.c)
target_link_libraries(bench-embed PRIVATE heddle-shared Threads::Threads)

add_executable(bench-reload reload.c)
target_link_libraries(bench-reload PRIVATE heddle-shared Threads::Threads)

add_executable(bench-builder builder.c)
target_link_libraries(bench-builder PRIVATE heddle-shared)
