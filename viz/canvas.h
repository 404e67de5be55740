/* Text, rectangles and lines at given places, in points, with y growing downward. Names are set in
 * a font of fixed pitch, whose width is known without measuring and is the same in its fallbacks.
 */
#pragma once

#include "viz/drawing.h"

enum { CANVAS_LINE = 12 }; /* the height of a line of text */

typedef struct {
    int x, y, width, height;
} Area;

typedef enum {
    PEN_BOLD = 1 << 0,
    PEN_PROSE = 1 << 1, /* in the proportional font, which is narrower for sentences */
    PEN_TITLE = 1 << 2,
    PEN_CENTRED = 1 << 3,
    PEN_RIGHT = 1 << 4,
} PenFlags;

/* A colour that is NULL is not drawn, but for the ink. */
typedef struct {
    const char *ink, *fill, *border;
    unsigned flags; /* PenFlags */
} Pen;

int canvas_text_width(const char *text);
/* The text, or as much of its start as fits, with an ellipsis. The caller frees it.
 */
char *canvas_fit_text(const char *text, int width);
/* The same for a text with a qualified name in it, which loses its scope first, then what follows
 * it, and its function last. */
char *canvas_fit_name(const char *text, int width);
/* Takes as many whole words as fit from the start of a text, or else as much as fits. The caller
 * frees it. */
char *canvas_take_line(const char **text, int width, bool is_last);

/* Later nodes lie over earlier ones, the boxes first; lines lie over all. */
void canvas_place(Agnode_t *node, Area area, const char *text, Pen pen);
Agnode_t *canvas_add(Drawing *drawing, Area area, const char *text, Pen pen);

/* Straight pieces through the points. A head needs CANVAS_HEAD points of the last piece. */
enum { CANVAS_HEAD = 6 };
void canvas_route(Agedge_t *edge, const pointf *points, int count, bool has_head);
Agedge_t *canvas_add_line(Drawing *drawing, const pointf *points, int count, const char *colour);
