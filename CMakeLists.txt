cmake_minimum_required(VERSION 3.25)
file(STRINGS core/include/heddle/heddle.h version REGEX "define HD_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(Heddle VERSION ${version} LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

add_compile_options(-Wall -Wextra -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)

set(HEDDLE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(HEDDLE_SANITIZE)
  add_compile_options(-fsanitize=${HEDDLE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HEDDLE_SANITIZE})
endif()

find_package(Threads REQUIRED)
include(cmake/StaticLLVM.cmake)

# All that an ahead-of-time object may need. It links without LLVM or Lua.
file(GLOB runtime_sources CONFIGURE_DEPENDS core/runtime/*.c)
add_library(heddle-runtime STATIC ${runtime_sources})
target_include_directories(heddle-runtime PUBLIC core/include PRIVATE core)
target_link_libraries(heddle-runtime PUBLIC Threads::Threads)
set_target_properties(heddle-runtime PROPERTIES C_VISIBILITY_PRESET default)

file(GLOB core_sources CONFIGURE_DEPENDS core/*/*.c)
list(REMOVE_ITEM core_sources ${runtime_sources})
add_library(heddle-core STATIC ${core_sources})
target_include_directories(heddle-core PUBLIC core/include PRIVATE core)
target_link_libraries(heddle-core PRIVATE heddle-runtime heddle-llvm)

add_subdirectory(core/stdlib/index)
add_subdirectory(lua-bindings)

option(HEDDLE_DEVELOPER "Also build the C parts of the demo, the benchmark and the specs" OFF)
if(HEDDLE_DEVELOPER)
  include(cmake/LuaModule.cmake)
  add_subdirectory(bench)
  add_subdirectory(examples/demo)
  add_subdirectory(spec/core)
  add_subdirectory(spec/runtime)
endif()
