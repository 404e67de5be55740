/* The file that a picture goes to. */
#pragma once

#include "viz/drawing.h"

typedef struct Output Output;

/* Checks the extension and that the file can be written, before a layout is waited for. */
Output *output_new(const char *path, GError **error);
void output_free(Output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, output_free)

/* Replaces the file in one step, or leaves it as it was. Leaves terminating signals blocked. */
bool output_write(const Output *output, Drawing *drawing, GError **error);

/* The caller frees the text. */
char *output_svg(Drawing *drawing, GError **error);
