# A host that compiles in child processes.
add_executable(isolation-host isolation_host.c)
target_link_libraries(isolation-host PRIVATE heddle-shared Threads::Threads)

add_executable(interrupted-host interrupted_host.c)
target_link_libraries(interrupted-host PRIVATE heddle-shared)
