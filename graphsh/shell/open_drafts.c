#include "graphsh/shell/open_drafts.h"

#include <glib.h>
#include <signal.h>
#include <unistd.h>

static OpenDraft *_Atomic first;

void open_drafts_discard(void)
{
    for (const OpenDraft *open = first; open; open = open->next)
        if (open->draft.path)
            unlink(open->draft.path);
}

static void discard_and_end(int signal_number)
{
    open_drafts_discard();
    (void)raise(signal_number);
}

void open_drafts_add(OpenDraft *open)
{
    open->next = first;
    first = open;
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};
    struct sigaction action = {.sa_handler = discard_and_end, .sa_flags = (int)SA_RESETHAND}, old;
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(signals[i], &action, NULL);
}

void open_drafts_remove(const OpenDraft *open)
{
    if (first == open)
        first = open->next;
    for (OpenDraft *other = first; other; other = other->next)
        if (other->next == open)
            other->next = open->next;
}
