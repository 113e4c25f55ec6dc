# heddle_add_kernels(TARGET FILE... [TARGETS ...] [DEFINES ...] [INCLUDE_DIRECTORIES ...]
#                    [POLICY ...] [PIPELINE ...] [REFLECT ...] [FLAGS ...] [DEPENDS ...]
#                    [BASE_DIRECTORY ...] [HEADER_SUFFIX ...]
#                    [VARIANTS ...] [AXES ...] [FAMILY_NAME ...])
#
# Compiles kernels ahead of time into a program or a library. See docs/installing.md.

# Run as a script, this file writes the text of PTX to OUTPUT, as the initializer of a C array.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ "${PTX}" bytes HEX)
  string(REGEX REPLACE ".." "'\\\\x\\0'," bytes "${bytes}")
  string(REPLACE "'\\x0a'," "'\\n',\n" bytes "${bytes}")
  file(WRITE "${OUTPUT}" "${bytes}0\n")
  return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.21...3.25)

# Appends each value behind a flag. A generator expression may give any number of values.
function(_heddle_append_flags list flag)
  foreach(value IN LISTS ARGN)
    if(value MATCHES "\\$<")
      list(APPEND ${list} "$<$<BOOL:${value}>:${flag}$<JOIN:${value},$<SEMICOLON>${flag}>>")
    else()
      list(APPEND ${list} "${flag}${value}")
    endif()
  endforeach()
  set(${list} "${${list}}" PARENT_SCOPE)
endfunction()

# Makes the paths in a list absolute, if they match the pattern.
function(_heddle_resolve list pattern)
  set(resolved "")
  foreach(value IN LISTS ${list})
    if(value MATCHES "${pattern}" AND NOT value MATCHES "^\\$<")
      cmake_path(ABSOLUTE_PATH value NORMALIZE)
    endif()
    list(APPEND resolved "${value}")
  endforeach()
  set(${list} "${resolved}" PARENT_SCOPE)
endfunction()

# What the command adds to the name of each file that it writes: "_avx2" for avx2-i32x8.
function(_heddle_target_suffixes result targets)
  if(NOT targets MATCHES ";")
    set(targets "")
  endif()
  list(TRANSFORM targets REPLACE "[-.].*" "")
  list(TRANSFORM targets REPLACE "^avx1$" "avx")
  list(TRANSFORM targets PREPEND "_")
  set(${result} "${targets}" PARENT_SCOPE)
endfunction()

# A kernel's path from the first of the folders that holds it, or else its name; less the extension.
function(_heddle_kernel_name result source)
  cmake_path(GET source FILENAME name)
  foreach(folder IN LISTS ARGN)
    cmake_path(IS_PREFIX folder "${source}" NORMALIZE is_inside)
    if(is_inside)
      cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${folder}" OUTPUT_VARIABLE name)
      break()
    endif()
  endforeach()
  cmake_path(REMOVE_EXTENSION name LAST_ONLY)
  set(${result} "${name}" PARENT_SCOPE)
endfunction()

# The linker's language comes from a target's sources, and kernels may be all that it has.
function(_heddle_add_objects target)
  set(language CXX)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
  endif()
  foreach(configuration IN LISTS CMAKE_CONFIGURATION_TYPES ITEMS "")
    string(REPLACE "$<CONFIG>" "${configuration}" objects "${ARGN}")
    set_source_files_properties(${objects} TARGET_DIRECTORY ${target} PROPERTIES
                                EXTERNAL_OBJECT ON GENERATED ON LANGUAGE ${language})
  endforeach()
  target_sources(${target} PRIVATE ${ARGN})
endfunction()

function(heddle_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg ""
                        "POLICY;PIPELINE;BASE_DIRECTORY;HEADER_SUFFIX;VARIANTS;FAMILY_NAME"
                        "TARGETS;DEFINES;INCLUDE_DIRECTORIES;REFLECT;AXES;FLAGS;DEPENDS")
  set(sources "${arg_UNPARSED_ARGUMENTS}")
  string(REPLACE "," ";" targets "${arg_TARGETS}")
  # The command's default is the machine that builds, which a shipped program cannot count on.
  if(NOT targets AND NOT arg_FLAGS MATCHES "(^|;)--cpu(=|;)")
    set(targets sse2 sse4 avx2 avx512skx)
  endif()
  if(NOT DEFINED arg_HEADER_SUFFIX)
    set(arg_HEADER_SUFFIX _ispc.h)
  endif()

  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE)_LIBRARY)$")
    message(FATAL_ERROR "heddle_add_kernels: '${target}' is an ${type}, which cannot hold objects")
  elseif(NOT sources)
    message(FATAL_ERROR "heddle_add_kernels: no kernel is given for '${target}'")
  elseif("nvptx" IN_LIST targets AND NOT targets STREQUAL "nvptx")
    message(FATAL_ERROR "heddle_add_kernels: nvptx needs a call of its own")
  elseif(targets MATCHES "\\$<" OR arg_FLAGS MATCHES "(^|;)--target(=|;|$)")
    message(FATAL_ERROR "heddle_add_kernels: name the targets after TARGETS, in plain text")
  elseif(DEFINED arg_FAMILY_NAME AND sources MATCHES ";")
    message(FATAL_ERROR "heddle_add_kernels: FAMILY_NAME can name only one kernel's family")
  endif()

  foreach(paths sources arg_INCLUDE_DIRECTORIES arg_BASE_DIRECTORY arg_VARIANTS)
    _heddle_resolve(${paths} ".")
  endforeach()
  foreach(scripts targets arg_POLICY arg_PIPELINE)
    _heddle_resolve(${scripts} "/|\\.lua$")
  endforeach()
  _heddle_target_suffixes(suffixes "${targets}")
  list(JOIN targets "," targets)

  set(flags "")
  _heddle_append_flags(flags --target= ${targets})
  _heddle_append_flags(flags --policy= ${arg_POLICY})
  _heddle_append_flags(flags --pipeline= ${arg_PIPELINE})
  _heddle_append_flags(flags --reflect= ${arg_REFLECT})
  _heddle_append_flags(flags --variants= ${arg_VARIANTS})
  _heddle_append_flags(flags --axis= ${arg_AXES})
  _heddle_append_flags(flags --family-name= ${arg_FAMILY_NAME})
  _heddle_append_flags(flags -D ${arg_DEFINES})
  _heddle_append_flags(flags -I ${arg_INCLUDE_DIRECTORIES})

  get_target_property(folder ${target} BINARY_DIR)
  string(APPEND folder "/${target}.kernels")
  get_property(has_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(has_configurations)
    string(APPEND folder "/$<CONFIG>")
  endif()
  # A build folder is usually inside the source folder, so it is tried first.
  set(bases ${arg_BASE_DIRECTORY} "${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")

  set(outputs "")
  foreach(source IN LISTS sources)
    _heddle_kernel_name(name "${source}" ${bases})
    set(header "${name}${arg_HEADER_SUFFIX}")
    get_property(taken TARGET ${target} PROPERTY HEDDLE_HEADERS)
    if(header IN_LIST taken)
      message(FATAL_ERROR "heddle_add_kernels: two kernels of '${target}' would write '${header}'. "
                          "Tell them apart with BASE_DIRECTORY or HEADER_SUFFIX.")
    endif()
    set_property(TARGET ${target} APPEND PROPERTY HEDDLE_HEADERS "${header}")

    set(path "${folder}/${header}")
    cmake_path(GET path PARENT_PATH parent)
    set(code "${path}.o")
    set(embed "")
    list(TRANSFORM suffixes APPEND .o OUTPUT_VARIABLE others)
    list(TRANSFORM others PREPEND "${path}")
    if(targets STREQUAL "nvptx")
      cmake_path(REPLACE_EXTENSION path LAST_ONLY .ptx OUTPUT_VARIABLE code)
      set(others "${code}.inc")
      set(embed COMMAND "${CMAKE_COMMAND}" "-DPTX=${code}" "-DOUTPUT=${others}" -P
                "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
    endif()
    add_custom_command(
      OUTPUT "${code}" ${others} "${path}"
      COMMAND "${CMAKE_COMMAND}" -E make_directory "${parent}"
      COMMAND Heddle::command "${source}" ${flags} ${arg_FLAGS}
              -o "${code}" -h "${path}" -M -MF "${path}.d"
      ${embed}
      DEPENDS Heddle::command "${source}" ${arg_DEPENDS}
      DEPFILE "${path}.d"
      COMMENT "Compiling kernel ${name}"
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND outputs "${code}" ${others})
  endforeach()

  # A rule serves only the targets of the folder that made it, and that link what it makes.
  get_target_property(home ${target} SOURCE_DIR)
  if(NOT home STREQUAL CMAKE_CURRENT_SOURCE_DIR OR targets STREQUAL "nvptx")
    string(MAKE_C_IDENTIFIER "${header}" step)
    add_custom_target(${target}-${step} DEPENDS ${outputs})
    add_dependencies(${target} ${target}-${step})
  endif()

  if(NOT targets STREQUAL "nvptx")
    _heddle_add_objects(${target} ${outputs})
  endif()
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  # target_link_libraries would hold the project's own calls to one of its two signatures.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES Heddle::runtime)
  if(type STREQUAL "STATIC_LIBRARY")
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES
                 "$<LINK_ONLY:Heddle::runtime>")
  endif()
endfunction()

cmake_policy(POP)
