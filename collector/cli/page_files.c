#include "collector/cli/page_files.h"

#include "common/fail.h"
#include "common/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

/* `page` has an extension. A name that begins with a dash would be taken for an option. */
static void set_names(PageFiles *files, const char *page)
{
    page_files_clear(files);
    files->page = g_strconcat(*page == '-' ? "./" : "", page, NULL);
    files->trace =
        g_strdup_printf("%.*s.heddle", (int)(strrchr(files->page, '.') - files->page), files->page);
}

static bool check_name(const char *page, GError **error)
{
    static const char *const formats[] = {".svg", ".html", ".pdf", ".png", ".dot", NULL};
    for (const char *at = page; *at; at++)
        if (g_ascii_iscntrl(*at))
            return fail(error, "the name of the page has a control character: %s", page);
    g_autofree char *extension = g_ascii_strdown(strrchr(page, '.') ?: "", -1);
    return g_strv_contains(formats, extension) ||
           fail(error, "-o names the page, so end %s in .svg, .html, .pdf, .png or .dot", page);
}

/* The file that the page would replace, or NULL. A link stays, and its target is replaced. */
static char *find_earlier(const char *page)
{
    struct stat status;
    if (stat(page, &status) != 0 || status.st_size == 0)
        return NULL;
    return g_file_test(page, G_FILE_TEST_IS_SYMLINK) ? realpath(page, NULL) : g_strdup(page);
}

/* A page has no mark of its own, so PAGE.old is known for Heddle's by the trace that is kept too.
 */
static bool check_earlier(const PageFiles *files, GError **error)
{
    if (!exists(files->page))
        return true;
    if (!g_file_test(files->page, G_FILE_TEST_IS_REGULAR))
        return fail(error, "%s is not a regular file, so it is left alone", files->page);
    if (access(files->page, W_OK) != 0)
        return fail(error, "cannot write %s: %s", files->page, g_strerror(errno));
    g_autofree char *earlier = find_earlier(files->page);
    g_autofree char *old_page = earlier ? g_strconcat(earlier, ".old", NULL) : NULL;
    g_autofree char *old_trace = g_strconcat(files->trace, ".old", NULL);
    return !old_page || !exists(old_page) || file_begins_with(old_trace, FORMAT_MAGIC) ||
           fail(error, "cannot keep the earlier %s: %s is not Heddle's, so it is left alone",
                files->page, old_page);
}

bool page_files_choose(PageFiles *files, const char *page, GError **error)
{
    if (page) {
        if (!check_name(page, error))
            return false;
        set_names(files, page);
        return check_earlier(files, error);
    }
    set_names(files, "explain.svg");
    for (unsigned n = 2; exists(files->page) || exists(files->trace); n++) {
        g_autofree char *numbered = g_strdup_printf("explain-%u.svg", n);
        set_names(files, numbered);
    }
    return true;
}

bool page_files_set_aside(PageFiles *files, GError **error)
{
    if (!(files->earlier = find_earlier(files->page)))
        return true;
    files->kept = g_strconcat(files->earlier, ".old", NULL);
    return rename(files->earlier, files->kept) == 0 ||
           fail(error, "cannot keep the earlier %s: %s", files->page, g_strerror(errno));
}

void page_files_put_back(const PageFiles *files)
{
    if (files->earlier)
        (void)renameat2(AT_FDCWD, files->kept, AT_FDCWD, files->earlier, RENAME_NOREPLACE);
}

void page_files_clear(PageFiles *files)
{
    g_free(files->page);
    g_free(files->trace);
    g_free(files->earlier);
    g_free(files->kept);
    *files = (PageFiles){0};
}
