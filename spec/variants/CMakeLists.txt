# A host that shares programs between reflect maps.
add_executable(variants-host variants_host.c)
target_link_libraries(variants-host PRIVATE heddle-shared)
