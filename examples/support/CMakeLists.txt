# The Lua module that gives the examples a clock and PNG files.
find_package(PkgConfig REQUIRED)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)

heddle_add_lua_module(example_support support.c)
target_include_directories(example_support PRIVATE ..)
target_link_libraries(example_support PRIVATE PkgConfig::STB)
