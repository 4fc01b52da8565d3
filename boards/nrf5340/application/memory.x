/* REGION is the same in the network core's memory.x. */
MEMORY {
    FLASH  : ORIGIN = 0x00000000, LENGTH = 1M
    RAM    : ORIGIN = 0x20000000, LENGTH = 448K
    REGION : ORIGIN = 0x20070000, LENGTH = 64K
}

/* Start-up code does not clear it. */
SECTIONS {
    .region (NOLOAD) : { *(.region) } > REGION
}
