/* A view as read from JSON (doc/reference/formats.md). Every index in it has been checked, and no
 * string is NULL: what the JSON leaves out is "". */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

enum { NO_GROUP = -1, NO_FRAME = -1 };

typedef enum {
    LINE_SOLID,
    LINE_DASHED,
    LINE_BOLD,
    LINE_BOLD_DASHED,
    LINE_OPEN_DASHED,
    LINE_STYLES
} LineStyle;

typedef struct {
    const char *heading; /* above the label */
    const char *label;
    const char *detail; /* after the label, fainter */
    const char *tooltip;
    json_t *lines; /* strings below the label, or NULL */
    int group;
    json_int_t count;
    double heat;       /* from -1 to 1; unless 0, it gives the colour */
    double share;      /* from 0 to 1, drawn as a bar */
    int stub;          /* a boolean, of the type that Jansson unpacks */
    const char *times; /* drawn after ×, like a count */
    int frame;         /* or NO_FRAME */
    int faint;         /* a boolean */
} Box;

typedef struct {
    int from, to;
    LineStyle style;
    const char *tooltip;
    json_t *lines; /* strings, or NULL */
    double weight; /* from 0 to 1, drawn as its width; negative if it has none */
} Arrow;

/* A line round some boxes of a network. */
typedef struct {
    const char *label;
    int within; /* an earlier frame, or NO_FRAME */
} BoxFrame;

/* The boxes from first to last, inclusive, occur count times. */
typedef struct {
    int first, last;
    json_int_t count;
} Repeat;

typedef struct {
    json_t *json; /* owns the strings */
    const char *layout;
    const char *title;
    json_t *notes, *groups; /* strings, or NULL */
    const char *meanings[LINE_STYLES];
    const char *times_meaning;
    BoxFrame *frames;
    Box *boxes;
    Arrow *arrows;
    Repeat *repeats;
    int box_count, arrow_count, repeat_count, frame_count;
} View;

View *view_read(FILE *input, GError **error);
/* It takes a reference of its own. */
View *view_from_json(json_t *json, GError **error);
void view_free(View *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_free)
