/* A view as one HTML file that needs nothing else. Its script and style are in page/. */
#pragma once

#include "viz/view.h"

/* `svg` is the view's boxes as drawn, or NULL. The caller frees the result. */
char *page_html(const View *view, const char *svg);
