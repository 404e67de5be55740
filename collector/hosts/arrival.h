/* A trace on its way home. It gets its name only once it has been checked and is on the disk. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Arrival Arrival;

typedef enum {
    ARRIVAL_UNDER_WAY,
    ARRIVAL_WHOLE,
    ARRIVAL_INCOMPLETE, /* it is kept, as it opens up to the damage */
    ARRIVAL_FAILED,
} ArrivalState;

Arrival *arrival_new(const char *path, GError **error);
/* Waits for the check, if that has begun. */
void arrival_free(Arrival *arrival);

/* After the last part, a thread checks the trace, and then wakes GLib's default main context. */
void arrival_append(Arrival *arrival, const char *bytes, size_t size, bool is_last);

/* Whether the last part has come. */
bool arrival_has_all_bytes(const Arrival *arrival);

ArrivalState arrival_state(const Arrival *arrival);
/* What is wrong with one that is incomplete or has failed. */
const char *arrival_fault(const Arrival *arrival);
