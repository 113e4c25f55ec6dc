# find_package(Heddle) gives heddle_add_kernels() and the targets Heddle::heddle, Heddle::runtime,
# Heddle::lua, Heddle::module and Heddle::command.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/HeddleTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/HeddleKernels.cmake")
