#!/usr/bin/env bash
# Usage: run.sh TARGET FLAG...
# Runs a fuzzer of build/fuzz with libFuzzer's flags, among which a folder is a corpus. Its seeds and
# its dictionary are made afresh from the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
target=$1
seeds=build/fuzz/seeds/$target
kernels=(bench/*/*.ispc examples/*/*.ispc spec/*/*.ispc)
rm -rf "$seeds"
mkdir -p "$seeds" build/fuzz/findings

case $target in
cache) build/fuzz/bin/cache-seeds "$seeds" bench/kernels/*.ispc examples/particles/*.ispc ;;
preprocessor)
  cp core/stdlib/*.isp[ch] "$seeds"
  lua5.4 spec/fuzz/seeds.lua "$seeds" spec/language/preprocessor_spec.lua
  ;;
*)
  cp --parents "${kernels[@]}" "$seeds"
  lua5.4 spec/fuzz/seeds.lua "$seeds" spec/{language,spmd,stdlib}/*.lua
  ;;
esac

# Every word that the preprocessor or the parser compares with.
grep -ohE '"[][:alnum:]_#.<>=&|+*/%^!~?:;,(){}[-]+"' core/parse/*.[ch] core/driver/macros.c |
  sort -u >"$seeds.dict"

UBSAN_OPTIONS=print_stacktrace=1 exec "build/fuzz/bin/fuzz-$target" -dict="$seeds.dict" \
  -max_len=4096 -timeout=30 -rss_limit_mb=3000 -verbosity=0 -print_final_stats=1 \
  -artifact_prefix="build/fuzz/findings/$target-" "${@:2}" "$seeds"
