/* Programs that traced processes have launched, until each joins the trace or is known not to. */
#pragma once

#include "collector/capture/recording.h"
#include "preload/layout.h"

typedef struct Launches Launches;

Launches *launches_new(Recording *recording);
void launches_free(Launches *launches);

void launches_add(Launches *launches, uint64_t birth, ProcessId by, Verdict verdict,
                  const char *program);

/* For a launch that joined or failed. Returns who made it, or NO_ID if it is not known. */
ProcessId launches_remove(Launches *launches, uint64_t birth);

/* The birth of a launch of this file that the shim could not enter, or 0. */
uint64_t launches_find_refused(const Launches *launches, const char *path);

/* Of a launch that is known. */
Verdict launches_verdict(const Launches *launches, uint64_t birth);

/* Whether a static program, or one with another loader, has been launched since then. */
bool launches_have_shimless(const Launches *launches, uint64_t since_ns);

/* Notes as untraced those that have timed out. Returns whether any may yet join. */
bool launches_settle(Launches *launches, uint64_t now_ns);

/* For a new trace, in which their launchers have other ids and time starts again. */
void launches_restate(Launches *launches);

/* Says why a program was not traced. */
void launches_note_untraced(Recording *recording, const char *program, Verdict verdict);
