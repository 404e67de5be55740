/* Frames one connection, which standard input describes a line at a time, and prints each message
 * as a line of JSON.
 *
 * usage: frame [--paths] [--joined-late] [--accepted|--connected]
 *   receive HEX, send HEX   a call that moved these bytes; calls are numbered from 0
 *   receive, send           the end of that direction
 *   lose                    calls were lost
 * Bytes that the framing does not need are withheld from it. The last line counts the others. */
#include "collector/protocols/framing.h"

#include <jansson.h>
#include <stdio.h>

enum { PIECE_BYTES = 4096 };

static void print_message(void *data, const TraceMessage *message, uint64_t digest)
{
    static const char *const kinds[] = {"control", "call", "reply", "one_way"};
    const GArray *directions = data;
    json_auto_t *line = json_pack(
        "{sb ss si sI sI sI sI sI sI ss ss ss}", "sent",
        g_array_index(directions, Direction, message->first_call) == DIRECTION_SENT, "kind",
        kinds[message->kind], "flags", message->flags, "first_call",
        (json_int_t)message->first_call, "last_call", (json_int_t)message->last_call, "start",
        (json_int_t)message->start, "bytes", (json_int_t)message->bytes, "exchange",
        (json_int_t)message->exchange, "digest", (json_int_t)digest, "protocol", message->protocol,
        "operation", message->operation, "status", message->status);
    json_dumpf(line, stdout, 0);
    putchar('\n');
}

/* Returns how many bytes the framing was shown. */
static size_t move_bytes(Framing *framing, Direction direction, const char *hex)
{
    const size_t size = strlen(hex) / 2;
    size_t shown = 0;
    for (size_t done = 0; done < size;) {
        const size_t skipped = (size_t)MIN(framing_unneeded(framing, direction), size - done);
        const size_t piece = MIN(PIECE_BYTES, size - done - skipped);
        framing_skip(framing, direction, skipped);
        done += skipped;
        if (piece == 0)
            break;
        /* An allocation of the exact size lets a sanitizer see a read past its end. */
        g_autofree uint8_t *bytes = g_malloc(piece);
        for (size_t i = 0; i < piece; i++, done++)
            bytes[i] = (uint8_t)(g_ascii_xdigit_value(hex[2 * done]) * 16 +
                                 g_ascii_xdigit_value(hex[2 * done + 1]));
        framing_add(framing, direction, bytes, piece);
        shown += piece;
    }
    return shown;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    const char *const *options = (const char *const *)argv;
    g_autoptr(GArray) directions = g_array_new(false, false, sizeof(Direction));
    const MessageSink sink = {g_strv_contains(options, "--paths"), print_message, directions};
    const Side side = g_strv_contains(options, "--accepted")    ? SIDE_ACCEPTED
                      : g_strv_contains(options, "--connected") ? SIDE_CONNECTED
                                                                : SIDE_UNKNOWN;
    Framing *framing = framing_new(&sink, side, !g_strv_contains(options, "--joined-late"));
    g_autofree char *line = NULL;
    size_t room = 0, shown = 0;
    while (getline(&line, &room, stdin) > 0) {
        const Direction direction = line[0] == 's' ? DIRECTION_SENT : DIRECTION_RECEIVED;
        const char *space = strchr(g_strstrip(line), ' ');
        if (line[0] == 'l') {
            framing_lose_calls(framing);
        } else if (!space) {
            framing_finish(framing, direction);
        } else {
            framing_begin_call(framing, direction, directions->len);
            g_array_append_val(directions, direction);
            shown += move_bytes(framing, direction, space + 1);
        }
    }
    framing_free(framing);
    printf("{\"shown\": %zu}\n", shown);
    return 0;
}
