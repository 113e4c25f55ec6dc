heddle_add_lua_module(bench_native native.c)
target_link_libraries(bench_native PRIVATE m ${CMAKE_DL_LIBS})
