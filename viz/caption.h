#pragma once

#include "viz/view.h"

/* The title, the notes and a legend of only what the view uses, as the markup of an HTML-like
 * label. NULL if there is nothing to say. */
char *caption_markup(const View *view);
