# A host that compiles hostile input on a small stack.
add_executable(safety-host safety_host.c)
target_link_libraries(safety-host PRIVATE heddle-shared Threads::Threads m)
