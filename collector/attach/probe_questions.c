#include "collector/attach/probe_questions.h"

#include "collector/attach/confinement.h"
#include "collector/attach/inject.h"
#include "collector/attach/loading.h"
#include "collector/os/loader_lists.h"
#include "collector/os/message.h"
#include "common/arrays.h"

#include <unistd.h>

/* A loader that is at work is waited for. */
enum { RETRIES = 1000, RETRY_US = 2000 };

static GArray *read_lists(const Remote *remote, const Attachment *attachment)
{
    for (int tries = 0; tries < RETRIES; tries++, g_usleep(RETRY_US)) {
        GArray *entries = loader_lists_read(remote->memory, (uint64_t)attachment->loader_lists);
        if (entries)
            return entries;
    }
    return ARRAY_OF(uint64_t);
}

static bool obey(pid_t pid, int socket)
{
    ProbeOrder order;
    for (int file = -1; message_receive(socket, &order, sizeof order, &file) == sizeof order;) {
        if (order.kind == PROBE_ORDER_END)
            return true;
        const uint32_t result = inject_probes(pid, &order, file);
        close(file);
        message_send(socket, &result, sizeof result, -1);
    }
    return false;
}

/* Returns whether any module is not among those `asked` about, which it then joins. */
static bool list_modules(ProbeQuestion *question, const GArray *entries, GHashTable *asked)
{
    bool has_new = false;
    question->count = MIN(entries->len, MAX_LISTED_MODULES);
    for (size_t i = 0; i < question->count; i++) {
        const uint64_t entry = g_array_index(entries, uint64_t, i);
        const bool is_new = g_hash_table_add(asked, (void *)entry);
        question->modules[i] = entry | (is_new ? LISTED_AS_NEW : 0);
        has_new |= is_new;
    }
    return has_new;
}

/* The first question ends with the loader's hook, after which the shim asks for itself. A second is
 * about what was loaded before that. */
void probe_questions_ask(pid_t pid, int socket, bool (*announce)(int socket))
{
    g_autoptr(Remote) remote = remote_open(pid);
    for (int tries = 0;
         remote && remote_list_modules(remote) == LISTING_CHANGING && tries < RETRIES; tries++)
        g_usleep(RETRY_US);
    Attachment attachment;
    if (!remote || !loading_read_attachment(remote, &attachment, NULL))
        return;
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    g_autofree ProbeQuestion *question = g_malloc(MAX_QUESTION_BYTES);
    *question = (ProbeQuestion){.reason = QUESTION_AT_ATTACH,
                                .known_filters = confinement_known_filters(remote, &attachment),
                                .routine = (uint64_t)attachment.probe_routine,
                                .loader_hook = (uint64_t)attachment.loader_hook};
    for (int round = 0; round < 2; round++, question->loader_hook = 0) {
        g_autoptr(GArray) entries = read_lists(remote, &attachment);
        if (!list_modules(question, entries, asked) || !announce(socket) ||
            !message_send(socket, question, probe_question_bytes(question), -1) ||
            !obey(pid, socket))
            return;
    }
}
