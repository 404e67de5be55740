#include "graphsh/shell/shell.h"

#include "graphsh/model/progress.h"
#include "graphsh/shell/console.h"
#include "graphsh/shell/csv.h"
#include "graphsh/shell/journal.h"
#include "graphsh/shell/steps.h"
#include "graphsh/shell/text.h"
#include "graphsh/shell/variables.h"

#include <unistd.h>

struct Shell {
    const CallTree *tree;
    Variables *variables;
    Aliases *aliases;
    LoadOptions load_options;
    Causes *causes;
    Channels *channels;
    Objects *objects;
    Stalls *stalls;
    Holds *holds;
    Requests *requests;
    Script *script;
    Journal *journal;
    Steps *steps;
    Prices *prices;
    CheckCounts checks;
    bool has_quit;
};

/* The progress line names the stage meanwhile. */
#define FIND_ONCE(fact, name, finding)            \
    do {                                          \
        if (fact)                                 \
            break;                                \
        const char *outer = progress_now().stage; \
        progress_begin(name, 0);                  \
        (fact) = (finding);                       \
        progress_begin(outer, 0);                 \
    } while (0)

Shell *shell_new(CallTree *tree)
{
    Shell *shell = g_new(Shell, 1);
    *shell = (Shell){.tree = tree, .variables = variables_new()};
    shell->aliases = aliases_new(tree);
    shell->journal = journal_new(shell->variables);
    shell->steps = steps_new(shell);
    variables_set(shell->variables, GLOBAL_SCOPE, "GlobalGraph", graph_new_whole(tree));
    variables_set(shell->variables, GLOBAL_SCOPE, "G", graph_new_whole(tree));
    return shell;
}

void shell_free(Shell *shell)
{
    steps_free(shell->steps);
    journal_free(shell->journal);
    variables_free(shell->variables);
    aliases_free(shell->aliases);
    prices_unref(shell->prices);
    g_clear_pointer(&shell->requests, requests_free);
    g_clear_pointer(&shell->causes, causes_free);
    g_clear_pointer(&shell->channels, channels_free);
    g_clear_pointer(&shell->objects, objects_free);
    g_clear_pointer(&shell->holds, holds_free);
    g_clear_pointer(&shell->stalls, stalls_free);
    g_free(shell);
}

const CallTree *shell_tree(const Shell *shell)
{
    return shell->tree;
}

Variables *shell_variables(Shell *shell)
{
    return shell->variables;
}

LoadOptions *shell_load_options(Shell *shell)
{
    return &shell->load_options;
}

Aliases *shell_aliases(Shell *shell)
{
    return shell->aliases;
}

const Causes *shell_causes(Shell *shell)
{
    FIND_ONCE(shell->causes, "finding causes",
              causes_new(shell->tree, shell_objects(shell), shell_channels(shell)));
    return shell->causes;
}

const Channels *shell_channels(Shell *shell)
{
    FIND_ONCE(shell->channels, "matching messages", channels_new(shell->tree));
    return shell->channels;
}

const Objects *shell_objects(Shell *shell)
{
    FIND_ONCE(shell->objects, "finding locks and sockets", objects_new(shell->tree));
    return shell->objects;
}

const Stalls *shell_stalls(Shell *shell)
{
    FIND_ONCE(shell->stalls, "finding the recorder's stalls", stalls_new(shell->tree));
    return shell->stalls;
}

const Holds *shell_holds(Shell *shell)
{
    FIND_ONCE(shell->holds, "pairing locks with unlocks",
              holds_new(shell->tree, shell_objects(shell), shell_stalls(shell)));
    return shell->holds;
}

const Requests *shell_requests(Shell *shell)
{
    FIND_ONCE(shell->requests, "finding requests",
              requests_new(shell->tree, shell_channels(shell), shell_causes(shell),
                           shell_objects(shell)));
    return shell->requests;
}

Journal *shell_journal(Shell *shell)
{
    return shell->journal;
}

Steps *shell_steps(Shell *shell)
{
    return shell->steps;
}

Prices *shell_prices(const Shell *shell)
{
    return shell->prices;
}

void shell_set_prices(Shell *shell, Prices *prices)
{
    Prices *old = shell->prices;
    shell->prices = prices_ref(prices);
    prices_unref(old);
}

CheckCounts shell_checks(const Shell *shell)
{
    return shell->checks;
}

void shell_count_checks(Shell *shell, CheckCounts more)
{
    shell->checks.made += more.made;
    shell->checks.failed += more.failed;
}

Script *shell_script(const Shell *shell)
{
    return shell->script;
}

void shell_set_script(Shell *shell, Script *script)
{
    shell->script = script;
}

bool shell_wants_json(G_GNUC_UNUSED const Shell *shell)
{
    return text_format() != FORMAT_TEXT;
}

void shell_print_json(json_t *value)
{
    if (text_format() == FORMAT_CSV) {
        csv_print_json(value);
        return;
    }
    text_print_json(value);
    text_print("\n");
}

void shell_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_visible(line, message);
    console_note(line->str);
}

void shell_note_error(const GError *error)
{
    g_autoptr(GString) line = g_string_new(
        console_has_colour(STDERR_FILENO) ? STYLE_RED "graphsh:" STYLE_PLAIN " " : "graphsh: ");
    text_append_visible(line, error->message);
    console_note(line->str);
}

char *shell_installed_path(const char *relative)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = g_path_get_dirname(program ? program : ".");
    g_autofree char *prefix = g_path_get_dirname(bin);
    return g_build_filename(prefix, relative, NULL);
}

void shell_quit(Shell *shell)
{
    shell->has_quit = true;
}

bool shell_has_quit(const Shell *shell)
{
    return shell->has_quit;
}
