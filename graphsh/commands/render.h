/* For the commands that draw. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Has heddle-viz draw a view into a file, and says what the view left out. */
bool render_view(const json_t *view, const char *path, GError **error);
