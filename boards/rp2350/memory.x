/* A Pico 2's 4 MiB of flash, and the eight striped SRAM banks. */
MEMORY {
    FLASH  : ORIGIN = 0x10000000, LENGTH = 4M
    RAM    : ORIGIN = 0x20000000, LENGTH = 448K
    STACKS : ORIGIN = 0x20070000, LENGTH = 64K
}

/* Core 0's stack lies above core 1's. */
_core1_stack_end = ORIGIN(STACKS);
_stack_end = ORIGIN(STACKS) + LENGTH(STACKS) / 2;
_stack_start = ORIGIN(STACKS) + LENGTH(STACKS);

/* The boot ROM looks for the image definition in the first 4 KiB. */
SECTIONS {
    .start_block : ALIGN(4) { KEEP(*(.start_block)); } > FLASH
} INSERT AFTER .vector_table;

_stext = ALIGN(ADDR(.start_block) + SIZEOF(.start_block), 8);
