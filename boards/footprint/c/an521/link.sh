#!/bin/sh
# Usage: link.sh OUT LIBRARY SOURCE...
#
# Builds a C program for the mps2-an521, as thumbv6m. OUT-core1.elf is one core's program, and
# OUT.elf is what boots: core 0's, with core 1's behind it.
set -eu
out=$1 library=$2
shift 2
board=$(dirname "$0")
root=$board/../../../..
objects=$(mktemp -d)
trap 'rm -r "$objects"' EXIT

compile() {
    clang --target=thumbv6m-none-eabi -Oz -ffreestanding -ffunction-sections -fdata-sections \
        -Wall -Wextra -Werror -I "$board" \
        -I "$root/ht-core/c/include" -I "$root/ht-mpi/c/include" -c "$@"
}

# Rust comes with LLVM's linker and objcopy.
tools="$(rustc --print target-libdir)/../bin"
link() {
    "$tools/rust-lld" -flavor gnu --gc-sections --icf=all "$@" \
        -T "$board/link.ld" "$objects"/*.o "$library"
}

count=0
for source in "$board"/*.c "$@"; do
    count=$((count + 1))
    compile "$source" -o "$objects/$count.o"
done
link --defsym=core=1 -o "$out-core1.elf"
LD_LIBRARY_PATH="$(rustc --print sysroot)/lib" \
    "$tools/rust-objcopy" -O binary "$out-core1.elf" "$objects/core1.bin"
printf '.section .core1, "a"\n.incbin "%s"\n' "$objects/core1.bin" >"$objects/core1.S"
compile "$objects/core1.S" -o "$objects/core1.o"
link --defsym=core=0 -o "$out.elf"
