cmake_minimum_required(VERSION 3.25)
project(Heddle VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)

find_program(LLVM_CONFIG NAMES llvm-config-22 REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_include
                OUTPUT_STRIP_TRAILING_WHITESPACE)

file(GLOB core_sources CONFIGURE_DEPENDS core/*/*.c)
add_library(heddle-core STATIC ${core_sources})
target_include_directories(heddle-core PUBLIC core/include PRIVATE core)
target_include_directories(heddle-core SYSTEM PRIVATE ${llvm_include})
