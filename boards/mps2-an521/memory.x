/* The secure aliases of the code SRAM and of the two data SRAMs. */
MEMORY {
    FLASH  : ORIGIN = 0x10000000, LENGTH = 4M
    RAM    : ORIGIN = 0x38000000, LENGTH = 3M
    STACKS : ORIGIN = 0x38300000, LENGTH = 1M
}

_stack_end = ORIGIN(STACKS) + LENGTH(STACKS) / 2;
_stack_start = ORIGIN(STACKS) + LENGTH(STACKS);
_core1_stack_end = ORIGIN(STACKS);
_core1_stack_start = _stack_end;
