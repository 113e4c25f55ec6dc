# A host for hd_compile and its options.
add_executable(embedding-host embedding_host.c)
target_link_libraries(embedding-host PRIVATE heddle-shared Threads::Threads m)
