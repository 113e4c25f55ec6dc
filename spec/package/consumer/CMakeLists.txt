# A project that uses an installed Heddle, or else fetches it from HEDDLE_URL.
cmake_minimum_required(VERSION 3.25)
project(Consumer C)

if(HEDDLE_URL)
  include(FetchContent)
  FetchContent_Declare(Heddle GIT_REPOSITORY "${HEDDLE_URL}" GIT_TAG "${HEDDLE_TAG}")
  FetchContent_MakeAvailable(Heddle)
else()
  find_package(Heddle 0.1 REQUIRED)
endif()

add_executable(ahead ahead.c)
heddle_add_kernels(ahead scale.ispc)

add_executable(jit jit.c)
target_link_libraries(jit PRIVATE Heddle::heddle)

file(GENERATE OUTPUT module-folder CONTENT "$<TARGET_FILE_DIR:Heddle::module>")
