/* How each kind of call is recorded. A form makes the real call and returns what that returned.
 * Its comment says what the row's `detail` means to it. */
#pragma once

#include "preload/call.h"

#pragma GCC visibility push(hidden)

/* locks.c; the quickest shapes are in locks.h */
long record_wait(Call *call); /* a BusyTest */
long record_cond_wait(Call *call);
long futex_call(Call *call);

/* threads.c */
long record_create(Call *call); /* the position of the start routine */
long record_exit(Call *call);
long record_set_name(Call *call);
long record_fork(Call *call);
long record_clone(Call *call);
long record_wait_child(Call *call); /* the position of the status */
long record_wait_id(Call *call);
bool threads_are_starting(void); /* whether one that was created has yet to run */

/* launch.c */
long record_exec(Call *call);      /* LAUNCH_ bits */
long record_exec_list(Call *call); /* likewise */
long record_exec_descriptor(Call *call);
long record_exec_at(Call *call);
long record_spawn(Call *call); /* likewise */
long record_shell(Call *call);

/* sockets.c */
long record_open(Call *call);
long record_open_pair(Call *call); /* the position of the pair */
long record_bind(Call *call);
long record_connect(Call *call);
long record_derive(Call *call);
long record_dup_onto(Call *call);
long record_use(Call *call); /* the position of an argument to record, or 0 */
long record_poll(Call *call);
long record_close(Call *call);

/* transfers.c */
long record_transfer(Call *call); /* FLAGS_AT_MASK, PEER_ and MOVES_ bits */
long record_relay(Call *call);    /* DESCRIPTOR_AT and RECEIVES_AS */
long record_vmsplice(Call *call); /* RECEIVES_AS */

/* memory.c */
long record_allocate(Call *call); /* the position of the size */

/* mappings.c */
long record_mapping(Call *call); /* the row of its plain form */
long mapping_call(const Call *call, RowId id, const long *arguments);

/* memory_lock.c */
long record_lock_memory(Call *call);
long memory_lock_all(const Call *call, int flags);

/* hooks.c */
long record_syscall(Call *call);
long record_prctl(Call *call);
long record_set_option(Call *call);
long record_dlclose(Call *call);
long record_finalize(Call *call);
long record_list_modules(Call *call);
long record_close_stream(Call *call); /* the position of the stream */
long record_close_directory(Call *call);
long record_close_range(Call *call);

#pragma GCC visibility pop
