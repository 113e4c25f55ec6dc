# Builds the tool that turns core/stdlib/*.ispc into C data, and adds that data to the core.
set(core "${PROJECT_SOURCE_DIR}/core")

file(GLOB shared_sources CONFIGURE_DEPENDS
     "${core}/base/*.c" "${core}/parse/lexer.c" "${core}/parse/preprocessor.c"
     "${core}/parse/pp_*.c" "${core}/parse/token_text.c")
add_library(heddle-index-core OBJECT ${shared_sources})
set_target_properties(heddle-index-core PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # lint them once
target_include_directories(heddle-index-core PUBLIC "${core}" "${core}/include")

add_executable(heddle-index-library main.c generics.c)
target_link_libraries(heddle-index-library PRIVATE heddle-index-core m)
set_target_properties(heddle-index-library PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

file(GLOB library_sources CONFIGURE_DEPENDS "${core}/stdlib/*.ispc")
file(GLOB library_headers CONFIGURE_DEPENDS "${core}/stdlib/*.isph")
add_custom_command(
  OUTPUT library.c
  COMMAND heddle-index-library library.c ${library_sources}
  DEPENDS heddle-index-library ${library_sources} ${library_headers}
  COMMENT "Indexing the standard library"
  VERBATIM)

add_library(heddle-library OBJECT library.c)
target_include_directories(heddle-library PRIVATE "${core}" "${core}/include")
target_sources(heddle-core PRIVATE $<TARGET_OBJECTS:heddle-library>)
