/* QEMU's mps2-an521, without a C library. Each of its two cores runs its own copy of the program.
 * The emulator exits with 0 once `main` has returned 0 on both. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define INTERRUPT_CONTROL REGISTER(0xe000ed04)

enum { BOARD_REGION_SIZE = 4096 };

/* Both cores see these bytes. */
extern unsigned char HT_REGION[BOARD_REGION_SIZE];

uint32_t board_core(void);
uint64_t board_microseconds(void);
void board_ring(uint32_t core);
void board_listen_to_doorbell(void);
void board_clear_doorbell(void);
/* SysTick has 24 bits, which is 0.8 s. */
void board_start_systick(uint32_t microseconds);
/* For a program that leaves interrupts masked, as they are when `main` starts. */
void board_sleep(uint32_t microseconds);
void board_print(const char *text);
/* Prints `message`, and ends the emulator. */
_Noreturn void board_abort(int code, const char *message);

/* A program that unmasks interrupts defines these. */
void pendsv_handler(void);
void systick_handler(void);
void doorbell_handler(void);

#endif
