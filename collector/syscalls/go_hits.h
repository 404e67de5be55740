/* Turns the hits of Go's hooks into its goroutines' events. */
#pragma once

#include "collector/syscalls/observed.h"

void go_hit_apply(ObservedThread *thread, const HookRecord *hit, uint64_t time_ns);
