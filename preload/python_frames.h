/* The calling thread's Python frames.
 *
 * They are read only while the thread holds the GIL: at any other time the interpreter may be
 * shutting down, and free them. They cannot change until it has the GIL again, so its calls until
 * then get the frames that it had when it let go. */
#pragma once

#include "preload/cpython.h"
#include "preload/state.h"

#pragma GCC visibility push(hidden)

/* Its digest is 0 if the thread has none, or they cannot be had. `may_be_changing` is for a thread
 * that a signal may have stopped between two of the interpreter's writes. */
PythonFrames python_frames_now(bool may_be_changing);

/* Empty if the frames are unknown. The sites have been defined to the collector. */
CPythonGroups python_frames_groups(PythonFrames frames);

/* Whether the thread is known to hold the GIL. */
bool python_frames_are_running(void);

/* The thread has the GIL, and is about to let go of it, or has just taken it. */
void python_frames_before_release(void);
void python_frames_after_acquire(void);

/* The GIL has changed hands without a call of those two. */
void python_frames_lose_track(void);

/* Forgets all that the collector was told. No other thread may be looking at its frames. */
void python_frames_reset(void);

#pragma GCC visibility pop
