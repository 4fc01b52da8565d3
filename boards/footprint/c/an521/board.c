#include "board.h"

#define CPU_ID REGISTER(0x5001f000)
#define CORE1_VECTORS REGISTER(0x50021114)
#define CPU_WAIT REGISTER(0x50021118)
#define DOORBELL_SET(core) REGISTER(0x50003004 + 0x10 * (core))
#define DOORBELL_CLEAR(core) REGISTER(0x50003008 + 0x10 * (core))
#define COUNTER REGISTER(0x50302018)
#define PRESCALE REGISTER(0x5030201c)
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)
#define IRQ_ENABLE REGISTER(0xe000e100)
#define IRQ_UNPEND REGISTER(0xe000e280)

enum { DOORBELL_IRQ = 6, UNPEND_SYSTICK = 1 << 25, MEGAHERTZ = 20 };
enum { SYS_WRITE0 = 0x04, SYS_EXIT_EXTENDED = 0x20, APPLICATION_EXIT = 0x20026 };

/* From link.ld. */
extern uint32_t data_start[], data_end[], data_image[], bss_end[], stack_top[], core1_image[];
extern volatile uint32_t core1_has_passed;

__attribute__((section(".uninit"))) _Alignas(64) unsigned char HT_REGION[BOARD_REGION_SIZE];

int main(void);

uint32_t board_core(void)
{
    return CPU_ID & 1;
}

/* It must be called at least once in the 71 minutes after which the counter wraps. */
uint64_t board_microseconds(void)
{
    static uint64_t latest;
    return latest += COUNTER - (uint32_t)latest;
}

void board_ring(uint32_t core)
{
    __asm__ volatile("dsb" ::: "memory");
    DOORBELL_SET(core) = 1;
}

void board_listen_to_doorbell(void)
{
    IRQ_ENABLE = 1 << DOORBELL_IRQ;
}

void board_clear_doorbell(void)
{
    DOORBELL_CLEAR(board_core()) = 1;
    __asm__ volatile("dsb" ::: "memory");
    IRQ_UNPEND = 1 << DOORBELL_IRQ;
}

void board_start_systick(uint32_t microseconds)
{
    SYSTICK_RELOAD = microseconds * MEGAHERTZ - 1;
    SYSTICK_VALUE = 0;
    SYSTICK_CONTROL = 7;
}

/* A masked interrupt still ends the wfi. */
void board_sleep(uint32_t microseconds)
{
    if (microseconds == 0)
        return;
    board_start_systick(microseconds >> 19 ? 1 << 19 : microseconds);
    board_listen_to_doorbell();
    __asm__ volatile("wfi" ::: "memory");
    SYSTICK_CONTROL = 0;
    INTERRUPT_CONTROL = UNPEND_SYSTICK;
    board_clear_doorbell();
}

static void semihost(uint32_t operation, const void *argument)
{
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text)
{
    semihost(SYS_WRITE0, text);
}

void board_abort(int code, const char *message)
{
    const uint32_t reason[] = {APPLICATION_EXIT, (uint32_t)code};
    board_print(message);
    for (;;)
        semihost(SYS_EXIT_EXTENDED, reason);
}

void reset_handler(void)
{
    __asm__ volatile("cpsid i");
    const uint32_t *from = data_image;
    for (volatile uint32_t *to = data_start; to < bss_end; to++)
        *to = to < data_end ? *from++ : 0;
    if (board_core() == 0) {
        PRESCALE = MEGAHERTZ - 1;
        core1_has_passed = 0;
        CORE1_VECTORS = (uint32_t)core1_image;
        CPU_WAIT = 0;
    }

    int code = main();
    if (code != 0)
        board_abort(code, "main has failed\n");
    while (board_core() == 1) {
        core1_has_passed = 1;
        __asm__ volatile("wfi");
    }
    while (!core1_has_passed) {
    }
    board_abort(0, "");
}

void fault_handler(void)
{
    board_abort(134, "a fault\n");
}

void pendsv_handler(void) __attribute__((weak, alias("fault_handler")));
void systick_handler(void) __attribute__((weak, alias("fault_handler")));
void doorbell_handler(void) __attribute__((weak, alias("fault_handler")));

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))stack_top,
    reset_handler,
    fault_handler,
    fault_handler,
    [14] = pendsv_handler,
    [15] = systick_handler,
    [16 + DOORBELL_IRQ] = doorbell_handler,
};
