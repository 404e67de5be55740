/* How each kind of call is recorded. A shape makes the real call and returns what that returned.
 * Its comment says what the row's `detail` means to it. */
#pragma once

#include "preload/call.h"

#pragma GCC visibility push(hidden)

/* locks.c; the quickest shapes are in locks.h */
long shape_wait(Call *call); /* a BusyTest */
long shape_cond_wait(Call *call);
long futex_call(Call *call);

/* threads.c */
long shape_create(Call *call); /* the position of the start routine */
long shape_exit(Call *call);
long shape_set_name(Call *call);
long shape_fork(Call *call);
long shape_clone(Call *call);
long shape_wait_child(Call *call); /* the position of the status */
long shape_wait_id(Call *call);
bool threads_are_starting(void); /* whether one that was created has yet to run */

/* launch.c */
long shape_exec(Call *call);      /* LAUNCH_ bits */
long shape_exec_list(Call *call); /* likewise */
long shape_exec_descriptor(Call *call);
long shape_exec_at(Call *call);
long shape_spawn(Call *call); /* likewise */
long shape_shell(Call *call);

/* sockets.c */
long shape_open(Call *call);
long shape_open_pair(Call *call); /* the position of the pair */
long shape_bind(Call *call);
long shape_connect(Call *call);
long shape_derive(Call *call);
long shape_dup_onto(Call *call);
long shape_use(Call *call); /* the position of an argument to record, or 0 */
long shape_poll(Call *call);
long shape_close(Call *call);

/* transfers.c */
long shape_transfer(Call *call); /* FLAGS_AT_MASK, PEER_ and MOVES_ bits */
long shape_relay(Call *call);    /* DESCRIPTOR_AT and RECEIVES_AS */
long shape_vmsplice(Call *call); /* RECEIVES_AS */

/* memory.c */
long shape_allocate(Call *call); /* the position of the size */

/* mappings.c */
long shape_mapping(Call *call); /* the row of its plain form */
long mapping_call(const Call *call, RowId id, const long *arguments);

/* memory_lock.c */
long shape_lock_memory(Call *call);
long memory_lock_all(const Call *call, int flags);

/* hooks.c */
long shape_syscall(Call *call);
long shape_prctl(Call *call);
long shape_set_option(Call *call);
long shape_dlclose(Call *call);
long shape_finalize(Call *call);
long shape_list_modules(Call *call);
long shape_close_stream(Call *call); /* the position of the stream */
long shape_close_directory(Call *call);
long shape_close_range(Call *call);

#pragma GCC visibility pop
