/* Names the locks, conditions and their like that programs use, by symbol, by a global pointer or
 * by class, on a thread of its own. */
#pragma once

#include "collector/capture/probe_table.h"
#include "collector/capture/tracee.h"

typedef struct ObjectNamer ObjectNamer;

ObjectNamer *object_namer_new(Recording *recording, ModuleTable *modules);

/* Call these two without the recording's lock. */
void object_namer_catch_up(ObjectNamer *namer);
void object_namer_free(ObjectNamer *namer);

/* Another trace has begun. */
void object_namer_restart(ObjectNamer *namer);

bool object_namer_is_idle(const ObjectNamer *namer);

/* Call straight after adding a process's events to the trace. */
void object_namer_notice(ObjectNamer *namer, Tracee *tracee, const ProbeTable *probes);

/* Call a few times a second. */
void object_namer_tick(ObjectNamer *namer);

/* Before a Tracee is freed, or gets another id. */
void object_namer_forget(ObjectNamer *namer, const Tracee *tracee);
