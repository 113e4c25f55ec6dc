-- Builds from a checkout: luarocks --lua-version=5.4 make
rockspec_format = "3.0"
package = "heddle"
version = "dev-1"
source = { url = "." }
description = { summary = "Compiles SPMD kernels to SIMD code and PTX, and calls them from Lua" }
supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }

-- LuaRocks moves the files of lib/ together, so the library goes beside the module.
build = {
  type = "command",
  build_command = [[cmake -S . -B build/rock -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_LIBDIR=lib -DHEDDLE_INSTALL_LUADIR=lib \
    "-DHEDDLE_LUA_INCLUDE_DIR=$(LUA_INCDIR)" && cmake --build build/rock --parallel `nproc`]],
  install_command = [[for part in library module command; do
    cmake --install build/rock --prefix "$(PREFIX)" --component heddle-$part || exit; done]],
  copy_directories = {},
}
