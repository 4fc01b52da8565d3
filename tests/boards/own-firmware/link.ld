/* QEMU's RISC-V virt machine, booting from flash. */
ENTRY(_start)

MEMORY {
    FLASH (rx) : ORIGIN = 0x20000000, LENGTH = 32M
    RAM (rw)   : ORIGIN = 0x80000000, LENGTH = 1M
}

SECTIONS {
    .text : { KEEP(*(.text.start)) *(.text .text.*) } > FLASH
    .rodata : { *(.srodata .srodata.* .rodata .rodata.*) } > FLASH
    .data : ALIGN(16) {
        data_start = .;
        *(.sdata .sdata.* .data .data.*)
        data_end = .;
    } > RAM AT > FLASH
    data_image = LOADADDR(.data);
    .bss (NOLOAD) : { *(.sbss .sbss.* .bss .bss.*) bss_end = .; } > RAM
    /* Nothing clears the region, and nothing else uses it. */
    region_start = ORIGIN(RAM) + 512K;
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
    /DISCARD/ : { *(.eh_frame*) }
}
