/* QEMU's RISC-V virt machine, without a C library. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* Maps the memory that QEMU shares with the job. NULL if there is none. */
void *board_shared_memory(void);
uint64_t board_microseconds(void);
void board_sleep(uint32_t microseconds);
void board_print(const char *text);
_Noreturn void board_exit(int code);

#endif
