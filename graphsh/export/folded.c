/* Folded stacks: "main;serve;recv 12". The format has no escapes, so a name loses whatever a reader
 * would take for syntax. */
#include "graphsh/export/export.h"
#include "graphsh/format/visible.h"
#include "graphsh/profile/profile.h"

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

static bool has_weight_below(const Profile *profile, const uint64_t *selves, PathId root)
{
    for (PathId id = root + 1; id < profile->count && profile->paths[id].caller != NO_ID; id++)
        if (selves[id] > 0)
            return true;
    return false;
}

bool folded_write(const Export *export, GError **error G_GNUC_UNUSED)
{
    const CallTree *tree = export->graph->tree;
    g_autoptr(Profile) profile = profile_new(export->graph);
    g_autofree uint64_t *selves = profile_weigh(profile, export->weights);
    bool has_weight = false;
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func(g_free); /* by function */
    g_ptr_array_set_size(frames, (int)tree_summary(tree)->functions);
    g_autoptr(GString) stack = g_string_new(NULL);

    for (PathId id = 0; id < profile->count; id++) {
        const CallPath *path = &profile->paths[id];
        void **frame = &frames->pdata[path->function];
        if (!*frame)
            *frame = spell_frame(export_name(tree_function(tree, path->function)));
        /* The text is that of the path before, from which the frames below the caller go. */
        for (PathId left = id - 1; left != path->caller; left = profile->paths[left].caller) {
            const size_t length = strlen(frames->pdata[profile->paths[left].function]);
            g_string_truncate(stack, stack->len - MIN(stack->len, strlen(";") + length));
        }
        if (path->caller != NO_ID)
            g_string_append_c(stack, ';');
        g_string_append(stack, *frame);
        /* Alone on its line, "operator new 12" would pass for a program's own output. */
        if (path->caller == NO_ID && !has_weight_below(profile, selves, id) &&
            !strstr(stack->str, "::"))
            g_strdelimit(stack->str, " ", '_');
        has_weight |= selves[id] > 0;
        if (selves[id] > 0)
            (void)fprintf(export->stream, "%s %" PRIu64 "\n", stack->str, selves[id]);
    }
    if (!has_weight)
        export_note_no_weight(export);
    return true;
}
