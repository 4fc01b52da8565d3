#!/bin/sh
# Cargo's runner in a project that `cargo xtask new` has made: `runner.sh ELF [OPTION]...`, with the
# options of `cargo xtask flash`.
set -eu
project=$CARGO_MANIFEST_DIR
elf=$(realpath -- "$1")
shift
# In the project's directory, Cargo would build xtask for the board.
cd "$(dirname "$0")/.."
exec cargo xtask flash --project "$project" --elf "$elf" --run "$@"
