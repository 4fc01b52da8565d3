#include "scheduler.h"

#include <stdbool.h>

#include "board.h"

enum { MAX_TASKS = 6, STACK_WORDS = 512, PEND_SWITCH = 1 << 28, THUMB_STATE = 1 << 24 };

/* What a switch leaves on a stack: eight words from pendsv_handler, then the processor's own. */
struct saved {
    uint32_t r4_to_r11[8], r0, r1, r2, r3, r12, lr, pc, xpsr;
};

static struct task {
    void *stack_pointer;
    enum { READY, DELAYED, WAITING, LOCKING, ENDED } state;
    uint32_t due;
    bool is_notified;
} volatile tasks[MAX_TASKS + 1]; /* The caller of tasks_run comes last, and is always ready. */

static uint64_t stacks[MAX_TASKS][STACK_WORDS / 2];
static volatile struct task *volatile current;
static volatile uint32_t ticks, added, ended;
static volatile bool is_locked;

static void mask(void)
{
    __asm__ volatile("cpsid i" ::: "memory");
}

/* Lets the most urgent task that can go on run. */
static void unmask_and_switch(void)
{
    INTERRUPT_CONTROL = PEND_SWITCH;
    __asm__ volatile("dsb\n cpsie i\n isb" ::: "memory");
}

static bool can_run(const volatile struct task *task)
{
    bool is_due = (int32_t)(ticks - task->due) >= 0;
    return task->state == READY || (task->state == DELAYED && is_due) ||
           (task->state == WAITING && (is_due || task->is_notified)) ||
           (task->state == LOCKING && !is_locked);
}

__attribute__((used)) static void *choose(void *stack_pointer)
{
    current->stack_pointer = stack_pointer;
    for (current = tasks; !can_run(current);)
        current++;
    current->state = READY;
    return current->stack_pointer;
}

/* All interrupts have one priority, so none comes in the middle of this. */
__attribute__((naked)) void pendsv_handler(void)
{
    __asm__("push {r4-r7}\n mov r4, r8\n mov r5, r9\n mov r6, r10\n mov r7, r11\n push {r4-r7}\n"
            "mov r4, lr\n mov r0, sp\n bl choose\n mov sp, r0\n mov lr, r4\n"
            "pop {r4-r7}\n mov r8, r4\n mov r9, r5\n mov r10, r6\n mov r11, r7\n pop {r4-r7}\n"
            "bx lr");
}

void systick_handler(void)
{
    ticks++;
    INTERRUPT_CONTROL = PEND_SWITCH;
}

static void block(int state, uint32_t for_ticks)
{
    mask();
    current->state = state;
    current->due = ticks + for_ticks;
    ended += state == ENDED;
    unmask_and_switch();
}

static void end_task(void)
{
    block(ENDED, 0);
}

void task_add(void (*body)(void))
{
    struct saved *saved = (struct saved *)&stacks[added][STACK_WORDS / 2] - 1;
    saved->pc = (uint32_t)body & ~1u;
    saved->lr = (uint32_t)end_task;
    saved->xpsr = THUMB_STATE;
    tasks[added++].stack_pointer = saved;
}

int tasks_run(uint32_t limit)
{
    current = &tasks[added];
    board_start_systick(MICROSECONDS_PER_TICK);
    unmask_and_switch();
    while (ended < added && ticks <= limit)
        __asm__ volatile("wfi");
    return ended < added;
}

uint32_t tick_count(void)
{
    return ticks;
}

void task_delay(uint32_t for_ticks)
{
    block(DELAYED, for_ticks);
}

/* The notification is taken before the caller looks for news, so a later one is not lost. */
void task_wait(uint32_t for_ticks)
{
    block(WAITING, for_ticks);
    current->is_notified = false;
}

void tasks_notify(void)
{
    for (uint32_t task = 0; task < added; task++)
        tasks[task].is_notified = true;
    INTERRUPT_CONTROL = PEND_SWITCH;
}

void mutex_lock(void)
{
    for (mask(); is_locked; mask())
        block(LOCKING, 0);
    is_locked = true;
    unmask_and_switch();
}

void mutex_unlock(void)
{
    mask();
    is_locked = false;
    unmask_and_switch();
}
