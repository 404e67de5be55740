#include "collector/os/graphsh.h"

#include "collector/os/inheritance.h"
#include "common/fail.h"
#include "common/files.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Within graphsh's double quotes, only a double quote is escaped. */
char *quote_for_graphsh(const char *word)
{
    GString *text = g_string_new(word);
    g_string_replace(text, "\"", "\\\"", 0);
    return g_string_free(g_string_append_c(g_string_prepend_c(text, '"'), '"'), false);
}

int graphsh_output(const char *trace, const char *command, bool as_json, GError **error)
{
    g_autofree char *graphsh = installed_path("bin/graphsh");
    g_autofree char *file = g_strconcat(*trace == '-' ? "./" : "", trace, NULL);
    const char *words[] = {graphsh, file, "-e", command, as_json ? "--json" : NULL, NULL};
    const int output = memfd_create("heddle-graphsh", MFD_CLOEXEC);
    if (output < 0) {
        fail(error, "cannot make a file in memory: %s", g_strerror(errno));
        return -1;
    }
    pid_t pid;
    int status;
    if (g_spawn_async_with_fds(NULL, (char **)words, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                               inheritance_unblock_signals, NULL, &pid, -1, output, -1, error) &&
        ((waitpid(pid, &status, 0) == pid && status == 0) || fail(error, "cannot use %s", trace))) {
        lseek(output, 0, SEEK_SET);
        return output;
    }
    close(output);
    return -1;
}
