/* Folded stacks: "main;serve;recv 12". The format has no escapes, so a name loses whatever a reader
 * would take for syntax. */
#include "graphsh/analysis/profile.h"
#include "graphsh/export/formats.h"
#include "graphsh/text/visible.h"

#include <inttypes.h>

static char *spell_frame(const char *name)
{
    GString *frame = g_string_new(NULL);
    text_append_visible(frame, *name ? name : "??");
    char *text = g_strdelimit(g_string_free(frame, false), ";", ':');

    /* Readers trim lines and skip comments. */
    if (text[0] == ' ' || text[0] == '#')
        text[0] = '_';
    /* They take "worker 7 12" for a stack with two counts. */
    char *space = strrchr(text, ' ');
    if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
        *space = '_';
    return text;
}

bool folded_write(const Export *export, GError **error G_GNUC_UNUSED)
{
    const CallTree *tree = export->graph->tree;
    g_autoptr(Profile) profile = profile_new(export->graph, export->weights);
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func(g_free); /* by function */
    g_ptr_array_set_size(frames, (int)tree_summary(tree)->functions);
    g_autofree size_t *lengths = g_new(size_t, profile->count); /* of each path's text */
    g_autoptr(GString) stack = g_string_new(NULL);

    for (PathId id = 0; id < profile->count; id++) {
        const CallPath *path = &profile->paths[id];
        void **frame = &frames->pdata[path->function];
        if (!*frame)
            *frame = spell_frame(export_name(tree_function(tree, path->function)));
        if (path->caller == NO_ID)
            g_string_truncate(stack, 0);
        else
            g_string_append_c(g_string_truncate(stack, lengths[path->caller]), ';');
        lengths[id] = g_string_append(stack, *frame)->len;
        /* Alone on its line, "operator new 12" would pass for a program's own output. */
        if (path->caller == NO_ID && path->self == path->total && !strstr(stack->str, "::"))
            g_strdelimit(stack->str, " ", '_');
        if (path->self > 0)
            (void)fprintf(export->stream, "%s %" PRIu64 "\n", stack->str, path->self);
    }
    if (profile->total == 0)
        export_note_no_weight(export);
    return true;
}
