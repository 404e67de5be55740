#include "graphsh/shell/prompt.h"

#include "graphsh/shell/script.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    shell_set_interrupted(true);
}

/* readline calls this when a signal has interrupted its wait for a key. */
static int abandon_line(void)
{
    if (!shell_interrupted())
        return 0;
    shell_set_interrupted(false);
    rl_replace_line("", true);
    rl_crlf();
    rl_on_new_line();
    rl_redisplay();
    return 0;
}

void prompt_run(Shell *shell)
{
    struct sigaction action = {.sa_handler = note_interrupt};
    sigaction(SIGINT, &action, NULL);
    rl_readline_name = "graphsh";
    rl_signal_event_hook = abandon_line;
    if (shell_wants_json(shell) || !isatty(STDOUT_FILENO))
        rl_outstream = stderr;

    while (!shell_has_quit(shell)) {
        shell_set_interrupted(false);
        char *line = readline("graphsh> ");
        if (!line) {
            rl_crlf();
            return;
        }
        shell_set_interrupted(false);
        if (*line)
            add_history(line);
        g_autoptr(GError) error = NULL;
        if (!script_run_text(shell, line, &error))
            shell_note("graphsh: %s", error->message);
        free(line);
    }
}
