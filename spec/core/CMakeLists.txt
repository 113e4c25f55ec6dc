add_executable(core-host core_host.c)
target_link_libraries(core-host PRIVATE heddle-core Threads::Threads m)
