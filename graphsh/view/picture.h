/* Builds a view's JSON, so that threads, arrows and omissions look the same in every view. */
#pragma once

#include "graphsh/format/label.h"
#include "graphsh/model/forest.h"

#include <jansson.h>

enum { VIEW_MAX_BOXES = 300 };

typedef struct Picture Picture;
typedef uint32_t BoxId;

/* All but the label may be NULL or 0. Everything is copied. */
typedef struct {
    const char *heading, *label, *detail, *tooltip;
    const GPtrArray *lines; /* of strings */
    TreeThreadId thread;    /* NO_ID for a box of several threads */
    uint32_t count;         /* how many times in a row */
    json_t *more;           /* an object of further fields, which is taken over */
} PictureBox;

typedef struct {
    BoxId from, to;
    uint32_t edge; /* EdgeFlags */
    const GPtrArray *lines;
    const char *tooltip;
} PictureArrow;

/* `tree` may be NULL if no box is a thread's. */
Picture *picture_new(const CallTree *tree, const char *layout, const char *title);
/* picture_new() has done this for its own tree. */
void picture_note_missing_events(Picture *picture, const CallTree *tree);
/* The same sentences, added to any list. */
void picture_list_missing_events(json_t *notes, const CallTree *tree);
/* Frees the picture and returns its JSON. */
json_t *picture_finish(Picture *picture);

/* Boxes count from 0. */
BoxId picture_box_count(const Picture *picture);
BoxId picture_add_box(Picture *picture, const PictureBox *box);
void picture_add_arrow(Picture *picture, const PictureArrow *arrow);
/* As label_append_marks(), for text that is drawn: the legend will explain the marks. */
void picture_append_marks(Picture *picture, GString *text, MarkCounts counts, uint32_t calls);
/* "+N more", under a box or, with NO_ID, among the roots. */
void picture_add_stub(Picture *picture, BoxId parent, uint32_t left_out);
/* Add inner repeats before those around them. */
void picture_add_repeat(Picture *picture, BoxId first, BoxId last, uint32_t count);

/* For what only one layout has. Adds to the view's list of that name, and takes the item over. */
void picture_append(Picture *picture, const char *key, json_t *item);
void picture_set(Picture *picture, const char *key, json_t *value);
void picture_set_meaning(Picture *picture, const char *style, const char *meaning);
/* Says in the legend what a mark in the boxes' text means. */
void picture_add_key(Picture *picture, const char *mark, const char *meaning);

/* A note that `render` repeats. It takes the string over. */
void picture_tell_left_out(Picture *picture, json_t *sentence);
/* Says, if there are any, that the stubs stand for so many of `total` `things`. */
void picture_explain_stubs(Picture *picture, uint32_t total, const char *things);
void picture_explain_missing_arrows(Picture *picture, uint32_t count);
