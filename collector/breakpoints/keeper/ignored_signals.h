/* Chooses the threads whose system calls are followed, so that an ignored signal cannot change
 * their result. Following every call of every thread would slow the program several times over. */
#pragma once

#include "collector/breakpoints/keeper/task.h"

/* Periodically finds the threads in a long wait. Returns the milliseconds until the next scan. */
int ignored_signals_scan(void);

/* Call this before resuming a thread with a signal or 0. If it may take an ignored signal that has
 * woken another thread, all of its process's threads are followed for a while. */
void ignored_signals_notice(Task *task, int signal_number);

bool ignored_signals_arrive(const Task *task);
