#include "viz/output.h"

#include "common/fail.h"
#include "common/files.h"
#include "viz/page.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PNG_DPI = 144, PNG_MAX_SIDE = 16000, PNG_MAX_PIXELS = 40000000 };

typedef struct {
    const char *extension, *renderer;
    enum { VECTOR, RASTER, PAGE } kind;
} Format;

static const Format FORMATS[] = {
    {".svg", "svg", VECTOR}, {".png", "png", RASTER}, {".pdf", "pdf", VECTOR},
    {".dot", "dot", VECTOR}, {".gv", "dot", VECTOR},  {".html", "svg", PAGE},
};

struct Output {
    const Format *format;
    char *path;
    int mode;
};

static const Format *format_of(const char *path)
{
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < G_N_ELEMENTS(FORMATS); i++)
        if (g_ascii_strcasecmp(extension, FORMATS[i].extension) == 0)
            return &FORMATS[i];
    return NULL;
}

static bool check_destination(Output *output, const char *path, GError **error)
{
    if (!output->format)
        return fail(
            error, "cannot tell the format of %s: end it in .svg, .png, .pdf, .dot or .html", path);
    struct stat status;
    bool exists = stat(output->path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return fail(error, "cannot write %s: it is not a regular file", path);
    if (file_begins_with(output->path, FORMAT_MAGIC))
        return fail(error, "%s is a Heddle trace, so it is left alone", path);
    if (file_is_open_as(output->path, STDIN_FILENO))
        return fail(error, "%s is the view to draw, so it is left alone", path);
    g_autofree char *folder = g_path_get_dirname(output->path);
    if ((exists ? access(output->path, W_OK) != 0 : errno != ENOENT) || access(folder, W_OK) != 0)
        return fail(error, "cannot write %s: %s", path, g_strerror(errno));
    output->mode = exists ? (int)(status.st_mode & 0777) : 0666;
    return true;
}

Output *output_new(const char *path, GError **error)
{
    g_autoptr(Output) output = g_new0(Output, 1);
    output->format = format_of(path);
    /* Renaming over a symbolic link would replace the link, not the file. */
    output->path = realpath(path, NULL);
    if (!output->path)
        output->path = g_strdup(path);
    return check_destination(output, path, error) ? g_steal_pointer(&output) : NULL;
}

void output_free(Output *output)
{
    g_free(output->path);
    g_free(output);
}

/* Sharp on a screen, but bounded in memory and within what Cairo can draw. */
static double raster_dpi(pointf size)
{
    double scale = MIN(PNG_MAX_SIDE / MAX(size.x, size.y), sqrt(PNG_MAX_PIXELS / size.x / size.y));
    return MIN(PNG_DPI, scale * POINTS_PER_INCH);
}

static bool replace_file(const Output *output, const char *bytes, size_t size, GError **error)
{
    /* A signal between creating the temporary file and renaming it would leave it behind. */
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return g_file_set_contents_full(output->path, bytes, (gssize)size,
                                    G_FILE_SET_CONTENTS_CONSISTENT, output->mode, error);
}

static char *render(Drawing *drawing, const char *renderer, size_t *size, GError **error)
{
    g_autofree char *bytes = NULL;
    FILE *stream = open_memstream(&bytes, size);
    if (!stream) {
        fail(error, "cannot draw the picture: %s", g_strerror(errno));
        return NULL;
    }
    int status = gvRender(drawing->context, drawing->graph, renderer, stream);
    if (fclose(stream) != 0 || status != 0 || *size == 0) {
        fail(error, "Graphviz could not draw the picture as %s", renderer);
        return NULL;
    }
    return g_steal_pointer(&bytes);
}

char *output_svg(Drawing *drawing, GError **error)
{
    size_t size = 0;
    return render(drawing, "svg", &size, error);
}

bool output_write(const Output *output, Drawing *drawing, GError **error)
{
    /* The dpi attribute cannot be used: it is read before the layout gives the size. */
    if (output->format->kind == RASTER)
        GD_drawing(drawing->graph)->dpi = raster_dpi(drawing_size(drawing));

    size_t size = 0;
    g_autofree char *bytes = render(drawing, output->format->renderer, &size, error);
    if (!bytes)
        return false;
    if (output->format->kind != PAGE)
        return replace_file(output, bytes, size, error);
    g_autofree char *html = page_html(drawing->view, drawing->view->box_count > 0 ? bytes : NULL);
    return replace_file(output, html, strlen(html), error);
}
