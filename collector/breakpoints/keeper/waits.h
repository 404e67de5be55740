/* Looks from time to time for threads that have begun a long wait, so that they are followed from
 * then on. Following every system call of every thread would slow the program several times over.
 */
#pragma once

/* Looks if it is time to, and returns the milliseconds until the next look. */
int waits_look(void);
