/* The page that `heddle explain` writes, and the trace beside it. Neither destroys a file. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *page, *trace;
    char *earlier, *kept; /* while an earlier page is set aside: where it was, and where it is */
} PageFiles;

/* With `page` NULL, takes the first pair of names that is free. Otherwise fails if the page could
 * not be written, so that no recording is made in vain. */
bool page_files_choose(PageFiles *files, const char *page, GError **error);

/* Makes an earlier page PAGE.old, as its trace has become TRACE.old. */
bool page_files_set_aside(PageFiles *files, GError **error);

/* Undoes that, for a page that could not be drawn. */
void page_files_put_back(const PageFiles *files);

void page_files_clear(PageFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PageFiles, page_files_clear)
