# Hosts that load code, and that gdb and perf watch.
add_executable(jit-host jit_host.c)
target_link_libraries(jit-host PRIVATE heddle-shared Threads::Threads m)

foreach(name watched-host watched-host-with-jit)
  add_executable(${name} watched_host.c)
  target_link_libraries(${name} PRIVATE heddle-shared)
endforeach()
target_sources(watched-host-with-jit PRIVATE other_jit.c)
