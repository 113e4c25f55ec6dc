# A host that builds kernels from C.
add_executable(builder-host builder_host.c graphs.c misuse.c pairs.c)
target_link_libraries(builder-host PRIVATE heddle-shared)
set_target_properties(builder-host PROPERTIES C_STANDARD 99)
