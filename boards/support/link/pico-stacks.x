/* The start of a Pico's SRAM, from the bottom: core 0's stack, a gap, core 1's stack. Nothing lies
   below core 0's. A core that faults goes on in its half of the gap. memory.x gives _stack_size. */
_gap_log2 = 13;
_gap_size = 1 << _gap_log2;
_half_gap_size = _gap_size / 2;

MEMORY {
    STACKS : ORIGIN = 0x20000000, LENGTH = 2 * _stack_size + _gap_size
}

_stack_end = ORIGIN(STACKS);
_stack_start = _stack_end + _stack_size;
_core1_stack_end = _stack_start + _gap_size;
_core1_stack_start = _core1_stack_end + _stack_size;

ASSERT(_stack_size % _gap_size == 0, "_stack_size must be a multiple of 8K, so that the MPU can guard the gap");
