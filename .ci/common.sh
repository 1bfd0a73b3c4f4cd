# Sourced by each step.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

target=${CARGO_TARGET_DIR:-$PWD/target}
perilune=$target/debug/perilune
reference_prefix=$target/lua-5.4.8
cross_prefix=$target/cross-toolchain
language_server_prefix=$target/lua-language-server
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Selects what `cargo test --workspace` does, so that both resolve the same features and share one build.
build_perilune() {
  cargo test --locked --workspace --no-run --quiet
}

# Puts first the Rust that has other platforms' libraries, and Emscripten and Node.
use_cross_toolchain() {
  export PATH=$cross_prefix/bin:$PATH
}

# prints_in_every_mode EXPECTED_FILE SCRIPT [ARGUMENT...]
prints_in_every_mode() {
  local expected=$1 mode
  shift
  for mode in -no-jit -jit -jit=eager; do
    echo "perilune $mode $*"
    timeout 120 "$perilune" "$mode" "$@" >"$scratch/actual"
    diff -u "$expected" "$scratch/actual"
  done
}
