/* One recording from its start to its end: what `record`, `attach` and `explain` have in common. */
#pragma once

#include "collector/breakpoints/watcher.h"
#include "collector/cli/options.h"
#include "collector/cli/program.h"
#include "collector/sampling/sampler.h"
#include "collector/shim/collector.h"
#include "collector/syscalls/outside.h"

typedef struct Run Run;

/* For a command that does more with a recording. */
typedef struct {
    void (*tick)(Run *run, void *context);   /* about ten times a second; it may set should_stop */
    void (*finish)(Run *run, void *context); /* once a trace that had begun is complete */
    void *context;
} RunObserver;

struct Run {
    const RecordOptions *options; /* NULL until it starts */
    const RunObserver *observer;  /* or NULL */
    int64_t start_us;             /* by g_get_monotonic_time(); 0 until the clock starts */
    const char *output;
    char numbered_output[32]; /* which `output` is, if the default name was taken */
    Capture *capture;         /* these four are NULL once recording has stopped */
    Recording *recording;
    Collector *collector;
    Watcher *watcher;
    Sampler *sampler;             /* likewise, and if none is needed */
    Outside *outside;             /* likewise */
    GError *outside_refusal;      /* why that could not be had, once it was tried */
    pid_t child;                  /* a program of Heddle's own starting; 0 once it has exited */
    uint64_t next_launch_look_ns; /* see launched.h */
    bool is_attaching;            /* so more processes may come, even if none is traced */
    bool should_stop;
    bool is_finished;
    bool has_begun;    /* so the trace is kept */
    bool is_published; /* and it is at `output` */
};

/* Blocks the signals that concern a run, and returns a signalfd for them. Call it before any thread
 * starts. */
int run_watch_signals(Inheritance *inheritance);

/* Opens the trace, and listens for programs. An earlier trace stays until run_begin(). */
bool run_start(Run *run, const RecordOptions *options, GError **error);

/* Makes sure of `outside`, and says that this program is watched so. `reason` is as in "it is a Go
 * program". The error has that, and what the system lacks. */
bool run_watch_from_outside(Run *run, const char *program, const char *reason, GError **error);

/* Says that error, for a program that is recorded without it. */
void run_note_second_best(Run *run, const char *program, const GError *cause);

/* Stops sampling, for this cause. Fails with it if the user asked for samples. */
bool run_go_without_samples(Run *run, const GError *cause, GError **error);

/* Whether run_begin() would move an earlier trace aside. */
bool run_would_replace(const Run *run);

/* The recording has begun, so its trace takes its name. Later calls do nothing. */
void run_begin(Run *run);

/* Counts --duration from now. */
void run_start_clock(Run *run, const RecordOptions *options);

/* Sets should_stop if the trace takes no more, or nothing is left to record. */
void run_look_for_end(Run *run);

/* Completes the trace, and says what it lacks. One that has not begun is discarded. */
void run_stop(Run *run);

/* Stops, downloads names for the trace, and hands it to the observer. Later calls do nothing. */
void run_finish(Run *run);
