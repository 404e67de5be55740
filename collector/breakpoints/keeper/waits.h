/* Chooses the threads whose system calls are followed, so that an ignored signal cannot change
 * their result. Following every call of every thread would slow the program several times over. */
#pragma once

#include "collector/breakpoints/keeper/task.h"

/* Looks, if it is time to, for threads that have begun a long wait. Returns the milliseconds until
 * the next look. */
int waits_look(void);

/* Before a thread goes on, with this signal or 0. If it may take an ignored signal that has woken
 * another thread, all of its process's threads are followed for a while. */
void waits_notice_signals(Task *task, int signal_number);

bool waits_follows_every_call(const Task *task);
