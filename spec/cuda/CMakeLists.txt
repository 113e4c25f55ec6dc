# A stand-in for the CUDA driver, in a folder of its own, and a host for the GPU runtime.
add_library(mock-cuda MODULE mock_driver.c mock_device.c mock_kernels.c)
set_target_properties(mock-cuda PROPERTIES
                      OUTPUT_NAME cuda SUFFIX .so.1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mock")
target_include_directories(mock-cuda PRIVATE "${PROJECT_SOURCE_DIR}/core"
                                             "${PROJECT_SOURCE_DIR}/core/include")
target_link_libraries(mock-cuda PRIVATE Threads::Threads)
target_sources(mock-cuda PRIVATE declarations.c)

find_path(HEDDLE_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
          PATH_SUFFIXES include)
if(HEDDLE_CUDA_INCLUDE_DIR)
  target_include_directories(mock-cuda SYSTEM PRIVATE "${HEDDLE_CUDA_INCLUDE_DIR}")
endif()

add_executable(gpu-host gpu_host.c)
target_include_directories(gpu-host PRIVATE "${PROJECT_SOURCE_DIR}/core")
target_link_libraries(gpu-host PRIVATE heddle-runtime)
