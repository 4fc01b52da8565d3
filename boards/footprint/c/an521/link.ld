/* One core's program. link.sh defines `core`, which chooses its part of flash and of RAM. */
ENTRY(reset_handler)

core1_image = 0x10040000;
core1_has_passed = 0x38280000;

SECTIONS {
    .text (core == 0 ? 0x10000000 : core1_image) : {
        KEEP(*(.vectors))
        *(.text .text.* .rodata .rodata.*)
        . = ALIGN(4);
    }
    data_image = .;
    .data (0x38000000 + core * 1M) : AT(data_image) {
        data_start = .;
        *(.data .data.*)
        . = ALIGN(4);
        data_end = .;
    }
    .bss (NOLOAD) : {
        *(.bss .bss.* COMMON)
        . = ALIGN(4);
        bss_end = .;
    }
    stack_top = data_start + 1M;
    .uninit 0x38200000 (NOLOAD) : { *(.uninit) }
    .core1 core1_image : AT(core1_image) { KEEP(*(.core1)) }
    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab.*) }
}
