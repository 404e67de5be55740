#include "graphsh/shell/pager.h"

#include "graphsh/model/progress.h"
#include "graphsh/shell/child.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static GPid pid;
static int input;
static struct sigaction old_sigpipe;

const char *pager_command(void)
{
    const char *chosen = g_getenv("PAGER");
    if (chosen)
        return *chosen && strcmp(chosen, "cat") != 0 ? chosen : NULL;
    static const char *const usual[] = {"less", "more"};
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++) {
        g_autofree char *path = g_find_program_in_path(usual[i]);
        if (path && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
            return usual[i];
    }
    return NULL;
}

bool pager_start(void)
{
    /* Ctrl-C is for the pager to act on: an sh that stays must outlive it, or the terminal has two
     * readers. */
    const char *command = pager_command();
    g_autofree char *script =
        g_strconcat(strpbrk(command, "|&;(={\n") ? "trap : INT; " : "exec ", command, NULL);
    const char *words[] = {"/bin/sh", "-c", script, NULL};
    /* R shows colours; F and X leave the text on the screen. */
    g_autofree char *options = g_strconcat("-R ", g_getenv("LESS") ?: "-FX", NULL);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LESS", options, true);
    if (!g_spawn_async_with_pipes(NULL, (char **)words, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                                  child_end_with_parent, NULL, &pid, &input, NULL, NULL, NULL))
        return false;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &old_sigpipe);
    return true;
}

bool pager_is_running(void)
{
    return pid != 0;
}

bool pager_write(const char *bytes, size_t size)
{
    while (size > 0 && !progress_interrupted()) {
        ssize_t written = write(input, bytes, size);
        if (written < 0 && errno != EINTR)
            return false;
        bytes += MAX(written, 0);
        size -= (size_t)MAX(written, 0);
    }
    return size == 0;
}

bool pager_finish(void)
{
    if (!pid)
        return true;
    close(input);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    pid = 0;
    sigaction(SIGPIPE, &old_sigpipe, NULL);
    return !WIFEXITED(status) ||
           (WEXITSTATUS(status) != STATUS_CANNOT_RUN && WEXITSTATUS(status) != STATUS_NOT_FOUND);
}
