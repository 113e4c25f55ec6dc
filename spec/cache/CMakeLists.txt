# A host whose threads share a cache folder.
add_executable(cache-host cache_host.c)
target_link_libraries(cache-host PRIVATE heddle-shared Threads::Threads)
