add_executable(safety-host safety_host.c)
target_link_libraries(safety-host PRIVATE heddle-shared Threads::Threads m)
