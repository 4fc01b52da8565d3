/* A Pico's 2 MiB of flash, and the four striped SRAM banks. */
MEMORY {
    BOOT2  : ORIGIN = 0x10000000, LENGTH = 256
    FLASH  : ORIGIN = 0x10000100, LENGTH = 2M - 256
    RAM    : ORIGIN = 0x20000000, LENGTH = 192K
    STACKS : ORIGIN = 0x20030000, LENGTH = 64K
}

/* Core 0's stack lies above core 1's. */
_core1_stack_end = ORIGIN(STACKS);
_stack_end = ORIGIN(STACKS) + LENGTH(STACKS) / 2;
_stack_start = ORIGIN(STACKS) + LENGTH(STACKS);

SECTIONS {
    .boot2 ORIGIN(BOOT2) : { KEEP(*(.boot2)); } > BOOT2
} INSERT BEFORE .text;
