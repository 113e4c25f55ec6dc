# Hosts for the steps of the C API, and for the reader of images.
add_executable(core-host core_host.c)
target_link_libraries(core-host PRIVATE heddle-core Threads::Threads m)

add_executable(image-reader image_reader.c)
target_include_directories(image-reader PRIVATE "${PROJECT_SOURCE_DIR}/core")
target_link_libraries(image-reader PRIVATE heddle-core heddle-llvm)
