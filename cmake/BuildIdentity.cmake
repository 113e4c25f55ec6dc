# Adds hd_build_identity() to the core: a digest of all that decides what code Heddle generates.
# Run as a script, this file writes the digest of INPUTS and SALT to OUTPUT, as that function.

if(CMAKE_SCRIPT_MODE_FILE)
  set(digests "${SALT}")
  foreach(input IN LISTS INPUTS)
    file(SHA1 "${input}" digest)
    get_filename_component(name "${input}" NAME)
    string(APPEND digests " ${name} ${digest}")
  endforeach()
  string(SHA256 identity "${digests}")
  file(WRITE "${OUTPUT}" "#include \"heddle/steps.h\"\n"
                         "const char *hd_build_identity(void) { return \"${identity}\"; }\n")
  return()
endif()

function(heddle_digest output salt)
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${output}" "-DSALT=${salt}" "-DINPUTS=${ARGN}" -P
            "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${ARGN}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Identifying the build"
    VERBATIM)
endfunction()

# LLVM's archives are large and seldom change, so they have a step of their own.
set(llvm_identity "${PROJECT_BINARY_DIR}/llvm_identity.txt")
heddle_digest("${llvm_identity}" "" ${llvm_archives})

file(GLOB_RECURSE identified CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" core/*.[ch]
     core/*.isp[ch] lua-bindings/*.[ch] lua-bindings/*.lua pipelines/*.lua targets/*.lua)
set(build_identity "${PROJECT_BINARY_DIR}/build_identity.c")
heddle_digest("${build_identity}" "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
              "${llvm_identity}" ${identified})
target_sources(heddle-core PRIVATE "${build_identity}")
