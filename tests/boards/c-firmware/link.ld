/* QEMU's RISC-V virt machine, booting from flash. */
ENTRY(_start)

MEMORY {
    FLASH (rx) : ORIGIN = 0x20000000, LENGTH = 32M
    RAM (rw)   : ORIGIN = 0x80000000, LENGTH = 256K
}

SECTIONS {
    .text : { KEEP(*(.text.start)) *(.text .text.*) } > FLASH
    .rodata : { *(.srodata .srodata.* .rodata .rodata.*) . = ALIGN(16); } > FLASH
    .data : ALIGN(16) {
        data_start = .;
        *(.sdata .sdata.* .data .data.*)
        . = ALIGN(4);
        data_end = .;
    } > RAM AT > FLASH
    data_image = LOADADDR(.data);
    .bss (NOLOAD) : ALIGN(16) {
        bss_start = .;
        *(.sbss .sbss.* .bss .bss.* COMMON)
        . = ALIGN(4);
        bss_end = .;
    } > RAM
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
    /DISCARD/ : { *(.eh_frame*) }
}
