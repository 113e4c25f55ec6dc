# Builds by itself against an installed Heddle, or as part of Heddle's own tree.
cmake_minimum_required(VERSION 3.25)
project(Particles LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL)
  find_package(Heddle REQUIRED)
endif()
find_package(SDL2 REQUIRED)

add_executable(particles main.c)
target_compile_definitions(particles PRIVATE "PARTICLES_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}\"")
target_link_libraries(particles PRIVATE Heddle::heddle SDL2::SDL2 m)
