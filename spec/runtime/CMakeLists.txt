# The thread pool as a library that can be unloaded, and a host for it. Further arguments are flags.
function(heddle_add_tasks_host name)
  add_executable(${name} tasks_host.c)
  add_library(${name}-pool MODULE "${PROJECT_SOURCE_DIR}/core/runtime/tasks.c")
  set_target_properties(${name}-pool PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # lint it once
  foreach(target ${name} ${name}-pool)
    set_target_properties(${target} PROPERTIES
                          PREFIX "" C_VISIBILITY_PRESET default ENABLE_EXPORTS ON)
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/core"
                               "${PROJECT_SOURCE_DIR}/core/include")
    target_compile_options(${target} PRIVATE ${ARGN})
    target_link_libraries(${target} PRIVATE ${ARGN} Threads::Threads m ${CMAKE_DL_LIBS})
  endforeach()
endfunction()

heddle_add_tasks_host(tasks-host)
heddle_add_tasks_host(tasks-host-tsan -g -fno-sanitize=all -fsanitize=thread)
set_target_properties(tasks-host-tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
