# A host for live programs.
add_executable(live-host live_host.c)
target_link_libraries(live-host PRIVATE heddle-shared Threads::Threads)

# The same under ThreadSanitizer, with a copy of just the files in which threads meet. That spares
# CI a third build; `./dev check-threads` instruments everything.
if(NOT HEDDLE_SANITIZE)
  set(root "${PROJECT_SOURCE_DIR}")
  file(GLOB shared_state CONFIGURE_DEPENDS "${root}/lua-bindings/host/*.c"
       "${root}/core/runtime/tasks.c" "${root}/core/codegen/jit*.c" "${root}/core/driver/program.c"
       "${root}/core/base/fiber.c")
  add_executable(live-host-tsan live_host.c ${shared_state})
  set_target_properties(live-host-tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # lint them once
  target_include_directories(live-host-tsan PRIVATE "${root}/core")
  target_compile_options(live-host-tsan PRIVATE -O1 -g -fsanitize=thread)
  target_link_libraries(live-host-tsan PRIVATE -fsanitize=thread heddle-bindings heddle-core
                                               heddle-llvm "${HEDDLE_LUA_ARCHIVE}")
endif()
