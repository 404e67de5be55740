/* What can be compared between requests: time by state and place on the critical path, and how
 * often each call, lock and backend call was made. A measure is known by its words, so it is the
 * same in all threads and processes of a program. */
#pragma once

#include "graphsh/requests/critical.h"

typedef uint32_t MeasureId;

typedef enum {
    MEASURE_PLACE,    /* the time in one state at one place */
    MEASURE_STATE,    /* the sum of those in one program */
    MEASURE_RECORDER, /* the time that the recorder took, which is in no other measure */
    MEASURE_BACKEND,  /* from here on they are counts */
    MEASURE_LOCK,
    MEASURE_CALL,
} MeasureKind;

typedef struct {
    MeasureKind kind;
    CriticalState state; /* of the first two kinds */
    char *program;       /* "" for the recorder */
    char *place;         /* or what is counted; "" if it has neither */
    MeasureId whole;     /* of a place: its MEASURE_STATE */
} Measure;

typedef struct {
    MeasureId measure;
    uint64_t value;
    uint64_t longest_ns; /* of a place's stretches */
} Reading;

typedef struct Measures Measures;

Measures *measures_new(Context *context);
void measures_free(Measures *measures);

uint32_t measures_count(const Measures *measures);
/* Valid until the next measures_read(). */
const Measure *measures_get(const Measures *measures, MeasureId id);

/* Of Reading, by measure, for a request and those that were made for it. Takes time in proportion
 * to them. */
GArray *measures_read(Measures *measures, RequestId id);
/* 0 if there is no reading of it. */
uint64_t readings_value(const GArray *readings, MeasureId id);

static inline bool measure_is_time(const Measure *measure)
{
    return measure->kind < MEASURE_BACKEND;
}
