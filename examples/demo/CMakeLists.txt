# The demo's scalar C, as a Lua module.
heddle_add_lua_module(demo_native native.c)
target_include_directories(demo_native PRIVATE ..)
target_link_libraries(demo_native PRIVATE m)
# The scalar renderer gets what the kernel gets: this CPU's instructions, FMA and no errno.
target_compile_options(demo_native PRIVATE -O2 -march=native -ffp-contract=fast -fno-math-errno)
