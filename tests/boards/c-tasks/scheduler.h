/* The part of an RTOS that the example needs: tasks that pre-empt each other by priority, a tick
 * count, a notification for each task, and one mutex. */
#ifndef SCHEDULER_H
#define SCHEDULER_H

#include <stdint.h>

enum { MICROSECONDS_PER_TICK = 1000 };

/* Adds a task, with a lower priority than those before it. */
void task_add(void (*body)(void));
/* Runs the tasks until all have returned. It returns 0 if that took at most `limit` ticks. */
int tasks_run(uint32_t limit);

uint32_t tick_count(void);
void task_delay(uint32_t ticks);
/* Takes this task's notification, and waits so many ticks for it at most. */
void task_wait(uint32_t ticks);
/* Gives every task a notification. An interrupt may call it. */
void tasks_notify(void);

void mutex_lock(void);
void mutex_unlock(void);

#endif
