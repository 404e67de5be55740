/* Retells the sequence view in a language of sequence diagrams. What is shown, in what order and in
 * what words is the view's choice; a language supplies only its syntax. */
#pragma once

#include "graphsh/export/export.h"

typedef enum {
    NOTE_STEPS,
    NOTE_LONG_STEP, /* one with a long share of the request's latency */
    NOTE_PAGE,      /* across all lanes */
} DiagramNote;

/* Lanes count from 0. Every text has been escaped. */
typedef struct {
    const char *opening, *closing, *line_break;
    /* Whether the character that `at` points to, within `text`, must be written as a code. */
    bool (*is_special)(const char *text, const char *at);
    void (*append_code)(GString *text, gunichar character);
    void (*write_lane)(FILE *stream, uint32_t lane, const char *text);
    /* `lane` is the last one for NOTE_PAGE. */
    void (*write_note)(FILE *stream, DiagramNote kind, uint32_t lane, const char *text);
    const char *arrows[2][2]; /* by whether it is a message, and then whether it is inferred */
} DiagramSyntax;

bool diagram_write(const Export *export, const DiagramSyntax *syntax, GError **error);

/* Whether an ASCII character is markup in no language, where it stands in `text`. */
bool diagram_is_plain(const char *text, const char *at);
