#include "graphsh/shell/prompt.h"

#include "graphsh/model/progress.h"
#include "graphsh/shell/completion.h"
#include "graphsh/shell/console.h"
#include "graphsh/shell/script.h"
#include "graphsh/shell/standby.h"
#include "graphsh/shell/text.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

/* \001 and \002 tell readline what takes no room. */
#define PLAIN_PROMPT "graphsh> "
#define BOLD_PROMPT "\001" STYLE_BOLD "\002graphsh>\001" STYLE_PLAIN "\002 "

enum { HISTORY_LINES = 5000, MAX_LISTED = 100 };

static Shell *completing_shell; /* readline passes nothing to a key's function */

static void note_interrupt(G_GNUC_UNUSED int signal_number)
{
    progress_set_interrupted(true);
}

/* readline calls this when a signal has interrupted its wait for a key. */
static int abandon_line(void)
{
    if (!progress_interrupted())
        return 0;
    progress_set_interrupted(false);
    rl_replace_line("", true);
    rl_crlf();
    rl_on_new_line();
    rl_redisplay();
    return 0;
}

static void list_choices(const GPtrArray *choices)
{
    int rows, columns;
    rl_get_screen_size(&rows, &columns);
    /* readline skips the first. */
    g_auto(GStrv) shown = g_new0(char *, MAX_LISTED + 2);
    shown[0] = g_strdup("");
    guint count = MIN(choices->len, MAX_LISTED);
    size_t widest = 0;
    for (guint i = 0; i < count; i++) {
        GString *choice = g_string_new(choices->pdata[i]);
        text_shorten(choice, (size_t)MAX(columns - 3, 1));
        widest = MAX(widest, text_width(choice->str));
        shown[i + 1] = g_string_free(choice, false);
    }
    rl_display_match_list(shown, (int)count, (int)widest);
    if (count < choices->len)
        (void)fprintf(rl_outstream, "and %u more\n", choices->len - count);
    rl_forced_update_display();
}

/* readline's own completion would split words, and quote them, by other rules than graphsh's. */
static int complete(G_GNUC_UNUSED int count, G_GNUC_UNUSED int key)
{
    g_autofree char *line = g_strndup(rl_line_buffer, (size_t)rl_point);
    g_auto(Completion) completion = completion_find(completing_shell, line);
    if (completion.replacement) {
        rl_begin_undo_group();
        rl_delete_text((int)completion.start, rl_point);
        rl_point = (int)completion.start;
        rl_insert_text(completion.replacement);
        rl_end_undo_group();
    } else if (completion.choices->len > 0) {
        list_choices(completion.choices);
    } else {
        rl_ding();
    }
    return 0;
}

/* Returns the file's path. Names in it come from traces, so it is as private as they are. */
static char *load_history(void)
{
    g_autofree char *folder = g_build_filename(g_get_user_state_dir(), "heddle", NULL);
    char *path = g_build_filename(folder, "graphsh_history", NULL);
    g_mkdir_with_parents(folder, 0700);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0)
        close(file);
    history_truncate_file(path, HISTORY_LINES);
    using_history();
    read_history(path);
    return path;
}

/* Each line is saved at once, so that neither a kill nor a second graphsh loses it. */
static void remember(const char *line, const char *path)
{
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);
    if (!line[strspn(line, " \t")] || (last && strcmp(last->line, line) == 0))
        return;
    add_history(line);
    append_history(1, path);
}

static void set_up_readline(Shell *shell)
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt}, NULL);
    completing_shell = shell;
    rl_readline_name = "graphsh";
    rl_signal_event_hook = abandon_line;
    rl_outstream = text_wants_json() || !isatty(STDOUT_FILENO) ? stderr : stdout;
    rl_initialize();
    rl_bind_key_in_map('\t', complete, emacs_standard_keymap);
    rl_bind_key_in_map('\t', complete, vi_insertion_keymap);
}

void prompt_run(Shell *shell)
{
    standby_supervise();
    transactions_set_interactive(shell_transactions(shell));
    set_up_readline(shell);
    g_autofree char *history = load_history();
    bool is_bold = isatty(fileno(rl_outstream)) && console_has_colour(STDERR_FILENO);

    while (!shell_has_quit(shell)) {
        progress_set_interrupted(false);
        /* The window may have changed while a command ran. */
        rl_reset_screen_size();
        g_autofree char *line = readline(is_bold ? BOLD_PROMPT : PLAIN_PROMPT);
        if (!line) {
            rl_crlf();
            break;
        }
        progress_set_interrupted(false);
        remember(line, history);
        g_autoptr(GError) failure = NULL;
        if (!script_run_text(shell, line, &failure))
            text_note_error(failure);
    }
}
