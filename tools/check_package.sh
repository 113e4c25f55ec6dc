#!/usr/bin/env bash
# Builds spec/package/consumer outside the checkout, and runs its kernel from C and from stock Lua.
#   check_package.sh deb FILE   on that package, which it installs and then removes
#   check_package.sh fetch      on the commit that is checked out, by FetchContent
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset LUA_CPATH LUA_CPATH_5_4 LD_LIBRARY_PATH

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

expect() {
  local output
  output=$("$@")
  [[ $output == "11 21 31" ]] || { echo "FAILED: $* printed '$output'" >&2 && exit 1; }
  echo "ok: $*"
}

build_consumer() {
  cp -r "$root/spec/package/consumer" "$work/a project"
  cd "$work/a project"
  cmake -B build --log-level=WARNING "$@"
  cmake --build build --parallel "$(nproc)"
  expect build/ahead
  expect build/jit
}

check_deb() {
  if dpkg-query -s heddle &>/dev/null; then
    echo "The package heddle is installed. Remove it first: this check would replace it." >&2
    exit 1
  fi
  trap 'as_root dpkg --purge heddle; rm -rf "$work"' EXIT
  as_root dpkg --install "$1"
  build_consumer -G "Unix Makefiles"
  expect lua5.4 scale.lua

  local flags
  read -ra flags < <(pkg-config --cflags --libs heddle-lua lua5.4)
  cc lua_host.c "${flags[@]}" -o build/lua-host
  expect build/lua-host scale.lua
}

check_fetch() {
  build_consumer -G Ninja "-DHEDDLE_URL=file://$root" \
    "-DHEDDLE_TAG=$(git -C "$root" rev-parse HEAD)"
  expect env "LUA_CPATH_5_4=$(<build/module-folder)/?.so" lua5.4 scale.lua
}

"check_$1" "${@:2}"
