/* What a view adds for the sequence layout, checked as a View is. */
#pragma once

#include "viz/view.h"

enum { CHART_MAX_LANES = 12, CHART_MAX_STATES = 12, CHART_MAX_KEYS = 12, CHART_NONE = -1 };

typedef struct {
    const char *heading, *label;
    int outside; /* a boolean */
} ChartLane;

typedef struct {
    int lane, row, depth;
    int number;       /* 0 for none */
    int lock;         /* or CHART_NONE */
    int held_to;      /* the last row of the span that it begins, or CHART_NONE */
    const char *time; /* for the margin */
    int critical;     /* a boolean: it is on the critical path */
    int shared;       /* a boolean: it was for several requests */
    /* With a state, it has a long share of the time: this text or, if that is empty, its label. */
    const char *state, *badge;
} ChartStep;

/* A part of the bar that shows where a request's time went. */
typedef struct {
    const char *name, *label, *key;
    double percent;
} ChartState;

typedef struct {
    const char *key, *label, *detail, *tooltip;
} ChartLock;

/* A mark in the steps' text, for the legend. */
typedef struct {
    const char *mark, *meaning;
} ChartKey;

typedef struct {
    const View *view;
    ChartLane lanes[CHART_MAX_LANES];
    ChartStep *steps; /* by box; in order of lane, then of row */
    ChartLock *locks;
    const char *lead; /* the sentence beneath the title */
    ChartState states[CHART_MAX_STATES];
    ChartKey keys[CHART_MAX_KEYS];
    int lane_count, state_count, key_count, lock_count, row_count;
} Chart;

/* The view must outlive it. */
Chart *chart_read(const View *view, GError **error);
void chart_free(Chart *chart);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chart, chart_free)
