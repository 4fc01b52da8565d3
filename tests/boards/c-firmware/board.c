#include "board.h"

#include <stddef.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define MTIMECMP 0x02004000u
#define MTIME 0x0200bff8u
#define TICKS_PER_MICROSECOND 10u
#define TIMER_INTERRUPT 0x80u

#define PCI_SLOT(number) (0x30000000u + ((number) << 15))
#define IVSHMEM_ID 0x11101af4u
#define WINDOW 0x50000000u

enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_EXIT_EXTENDED = 0x20 };
enum { OPEN_FOR_WRITING = 4, APPLICATION_EXIT = 0x20026 };

uintptr_t semihost(uintptr_t operation, const uintptr_t *arguments);

void *board_shared_memory(void)
{
    for (uint32_t slot = 0; slot < 32; slot++) {
        if (REGISTER(PCI_SLOT(slot)) == IVSHMEM_ID) {
            REGISTER(PCI_SLOT(slot) + 0x18) = WINDOW; /* BAR2 */
            REGISTER(PCI_SLOT(slot) + 0x1c) = 0;
            REGISTER(PCI_SLOT(slot) + 0x04) = 2; /* answer memory accesses */
            return (void *)WINDOW;
        }
    }
    return NULL;
}

static uint64_t ticks(void)
{
    uint32_t high, low;
    do {
        high = REGISTER(MTIME + 4);
        low = REGISTER(MTIME);
    } while (REGISTER(MTIME + 4) != high);
    return (uint64_t)high << 32 | low;
}

uint64_t board_microseconds(void)
{
    return ticks() / TICKS_PER_MICROSECOND;
}

/* Interrupts stay off, so the timer only ends the wfi. */
void board_sleep(uint32_t microseconds)
{
    uint64_t alarm = ticks() + (uint64_t)microseconds * TICKS_PER_MICROSECOND;
    REGISTER(MTIMECMP + 4) = (uint32_t)(alarm >> 32);
    REGISTER(MTIMECMP) = (uint32_t)alarm;
    __asm__ volatile("csrs mie, %0\n wfi" : : "r"(TIMER_INTERRUPT) : "memory");
}

void board_print(const char *text)
{
    uintptr_t open[] = {(uintptr_t) ":tt", OPEN_FOR_WRITING, 3};
    uintptr_t write[] = {semihost(SYS_OPEN, open), (uintptr_t)text, 0};
    while (text[write[2]] != '\0')
        write[2]++;
    semihost(SYS_WRITE, write);
}

void board_exit(int code)
{
    uintptr_t reason[] = {APPLICATION_EXIT, (uintptr_t)code};
    for (;;)
        semihost(SYS_EXIT_EXTENDED, reason);
}
