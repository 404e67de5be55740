/* A hand-off through a queue without a lock shows only when the taker has to be woken. The requests
 * for which it did show tell which others may have gone the same way. */
#pragma once

#include "graphsh/requests/request_work.h"

/* Sets `may_be_partial` where a thread put a request aside, and read and answered it from the same
 * stacks as one that it was seen to pass to another thread and get back. Where a process's locks
 * are not recorded, every queue is such a one, and any of its requests stands for all the others.
 */
void partial_requests_mark(const Evidence *evidence, const RequestWork *work);
