# The Lua module of guarded buffers.
heddle_add_lua_module(guarded guarded.c)
target_link_libraries(guarded PRIVATE Threads::Threads)
