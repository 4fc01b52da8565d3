/* Each core's stack. They come first in SRAM, as the memory STACKS. */
_stack_size = 32K;
INCLUDE pico-stacks.x

/* A Pico's 2 MiB of flash, and all six SRAM banks. */
MEMORY {
    BOOT2  : ORIGIN = 0x10000000, LENGTH = 256
    FLASH  : ORIGIN = 0x10000100, LENGTH = 2M - 256
    RAM    : ORIGIN = ORIGIN(STACKS) + LENGTH(STACKS), LENGTH = 264K - LENGTH(STACKS)
}

SECTIONS {
    .boot2 ORIGIN(BOOT2) : { KEEP(*(.boot2)); } > BOOT2
} INSERT BEFORE .text;
