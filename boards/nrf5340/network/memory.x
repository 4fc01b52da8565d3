/* REGION is in the application core's RAM, and is the same in its memory.x. */
MEMORY {
    FLASH  : ORIGIN = 0x01000000, LENGTH = 256K
    RAM    : ORIGIN = 0x21000000, LENGTH = 64K
    REGION : ORIGIN = 0x20070000, LENGTH = 64K
}

/* Start-up code does not clear it. */
SECTIONS {
    .region (NOLOAD) : { *(.region) } > REGION
}
