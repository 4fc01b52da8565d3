/* Each core's stack. They come first in SRAM, as the memory STACKS. */
_stack_size = 32K;
INCLUDE pico-stacks.x

/* A Pico 2's 4 MiB of flash, and all ten SRAM banks. */
MEMORY {
    FLASH  : ORIGIN = 0x10000000, LENGTH = 4M
    RAM    : ORIGIN = ORIGIN(STACKS) + LENGTH(STACKS), LENGTH = 520K - LENGTH(STACKS)
}

/* The boot ROM looks for the image definition in the first 4 KiB. */
SECTIONS {
    .start_block : ALIGN(4) { KEEP(*(.start_block)); } > FLASH
} INSERT AFTER .vector_table;

_stext = ALIGN(ADDR(.start_block) + SIZEOF(.start_block), 8);
