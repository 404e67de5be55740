/* Finds which bytes are the same at the two ends of connections between hosts, where addresses
 * pair the ends but the opening was not recorded. A host's connections to one server share an
 * offset, so a quiet one profits from the busy ones. */
#include "common/id_table.h"
#include "graphsh/traffic/candidates.h"

static bool is_late(const Traffic *traffic, const EndState *state)
{
    if (state->end.kind != CHANNEL_TCP || state->end.peer == NO_ID)
        return false;
    const EndState *peer = end_at(traffic, state->end.peer);
    return peer->host != state->host &&
           (state->end.opened_by == NO_ID || peer->end.opened_by == NO_ID);
}

void late_streams_align(Traffic *traffic)
{
    g_auto(EndGroups) groups = end_groups_new(traffic, is_late);
    if (groups.clients->len == 0)
        return;
    g_autofree EndGroup **servers_of = g_new0(EndGroup *, traffic->ends->len);
    for (guint i = 0; i < groups.servers->len; i++)
        FOR_EACH(const EndId, id, ((EndGroup *)groups.servers->pdata[i])->ends)
            servers_of[end_at(traffic, *id)->end.peer] = groups.servers->pdata[i];
    g_autoptr(Candidates) candidates = candidates_new(traffic, BY_PORT);
    g_autoptr(GHashTable) voted = id_table_new();
    for (guint i = 0; i < groups.clients->len; i++) {
        EndGroup *clients = groups.clients->pdata[i];
        FOR_EACH(const EndId, id, clients->ends) {
            GroupLink link = {.clients = clients, .servers = servers_of[*id]};
            if (!link.servers || id_table_get(voted, i, link.servers->number) != NO_ID)
                continue;
            id_table_set(voted, i, link.servers->number, 0);
            end_group_read(&groups, clients);
            end_group_read(&groups, link.servers);
            if (offset_vote(traffic, &link, BY_PORT, 1, &(uint64_t){0}) == VOTE_LINKED)
                candidates_add(candidates, &link);
        }
    }
    candidates_choose(candidates);
}
