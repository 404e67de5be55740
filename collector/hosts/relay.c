/* `heddle relay`, which gather runs through ssh. It passes messages between its stdin and stdout
 * and a daemon's socket. Being a process of its own, it keeps the heartbeat going while the daemon
 * is busy, and a slow network never holds the daemon up. */
#include "collector/hosts/channel.h"
#include "collector/hosts/commands.h"
#include "collector/os/message.h"
#include "common/fail.h"

#include <errno.h>
#include <glib-unix.h>
#include <stdio.h>

/* Completing a trace takes the daemon as long as naming its addresses does. */
enum { PATIENCE_S = 60, PATIENCE_FOR_STOP_S = 300 };

typedef struct {
    Channel *channel;
    int daemon; /* or -1 */
    guint daemon_source;
    guint patience_source; /* 0 unless a request awaits its answer */
    bool is_ending;
    GError *error; /* a failure that could not be told through the channel */
} Relay;

static void hang_up(Relay *relay)
{
    relay->is_ending = true;
    g_clear_handle_id(&relay->daemon_source, g_source_remove);
    g_clear_handle_id(&relay->patience_source, g_source_remove);
    if (relay->daemon >= 0)
        close(relay->daemon);
    relay->daemon = -1;
}

static void give_up(Relay *relay, const char *reason)
{
    json_auto_t *message = json_pack("{ss}", "error", reason);
    channel_send(relay->channel, message);
    hang_up(relay);
}

static gboolean lose_patience(void *relay)
{
    give_up(relay, "the daemon does not answer");
    return G_SOURCE_REMOVE;
}

static gboolean take_answer(int daemon, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Relay *relay = data;
    char bytes[MAX_CONTROL_BYTES];
    int file = -1;
    ssize_t size = message_receive(daemon, bytes, sizeof bytes, &file);
    /* A daemon that hangs up on unread heartbeats causes this once, ahead of its last message. */
    if (size < 0 && errno == ECONNRESET)
        size = message_receive(daemon, bytes, sizeof bytes, &file);
    json_auto_t *answer = size > 0 ? json_loadb(bytes, (size_t)size, 0, NULL) : NULL;
    if (!answer) {
        give_up(relay, "the daemon has ended");
        return G_SOURCE_REMOVE;
    }
    g_clear_handle_id(&relay->patience_source, g_source_remove);
    if (message_number(answer, "lease_ms"))
        channel_set_lease(relay->channel, message_number(answer, "lease_ms"));
    channel_send(relay->channel, answer);
    if (file >= 0)
        channel_send_file(relay->channel, file, (uint64_t)message_number(answer, "bytes"));
    if (message_text(answer, "error"))
        hang_up(relay);
    return G_SOURCE_CONTINUE;
}

static bool reach_daemon(Relay *relay, const char *socket)
{
    relay->daemon = message_connect(socket);
    if (relay->daemon < 0) {
        g_autofree char *reason =
            g_strdup_printf("cannot reach a daemon at %s: %s", socket, g_strerror(errno));
        give_up(relay, reason);
        return false;
    }
    g_unix_set_fd_nonblocking(relay->daemon, true, NULL);
    relay->daemon_source = g_unix_fd_add(relay->daemon, G_IO_IN, take_answer, relay);
    return true;
}

static void take_request(void *context, json_t *request)
{
    Relay *relay = context;
    if (relay->is_ending)
        return;
    if (relay->patience_source) {
        give_up(relay, "a request came before the last one was answered");
        return;
    }
    if (relay->daemon < 0 &&
        !reach_daemon(relay, message_text(request, "socket") ?: DEFAULT_DAEMON_SOCKET))
        return;
    /* If this fails, the daemon has hung up, and take_answer() learns why. */
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    message_send(relay->daemon, text, strlen(text), -1);
    const bool is_stop = g_strcmp0(message_text(request, "command"), "stop") == 0;
    relay->patience_source =
        g_timeout_add_seconds(is_stop ? PATIENCE_FOR_STOP_S : PATIENCE_S, lose_patience, relay);
}

/* Only the client's own bytes renew the lease. Heartbeats must leave room for a request in the
 * socket of a daemon that is busy, so none is sent unless the socket counts as writable. */
static void renew_lease(void *context)
{
    const Relay *relay = context;
    if (relay->daemon >= 0 && g_poll(&(GPollFD){relay->daemon, G_IO_OUT, 0}, 1, 0) == 1)
        message_send(relay->daemon, HEARTBEAT_PACKET, strlen(HEARTBEAT_PACKET), -1);
}

static void take_end(void *context, ChannelEnd why)
{
    Relay *relay = context;
    if (why == CHANNEL_FILE_FAILED)
        fail(&relay->error, "cannot read the trace to its end");
    else if (why == CHANNEL_GARBLED)
        fail(&relay->error, "the input is not from heddle gather");
    else if (why == CHANNEL_SILENT)
        fail(&relay->error, "nothing came from heddle gather for %g s",
             channel_lease_s(relay->channel));
    hang_up(relay);
}

static bool run_relay(GError **error)
{
    static const ChannelHandlers handlers = {
        .message = take_request, .heard = renew_lease, .ended = take_end};
    signal(SIGPIPE, SIG_IGN);
    Relay relay = {.daemon = -1};
    g_autoptr(Channel) channel = channel_new(STDIN_FILENO, STDOUT_FILENO, &handlers, &relay);
    relay.channel = channel;
    while (!relay.is_ending || channel_has_output(channel))
        g_main_context_iteration(NULL, true);
    if (relay.error)
        g_propagate_error(error, relay.error);
    return !relay.error;
}

bool relay_main(int argc, char **argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_set_prgname("heddle relay");
    g_option_context_set_summary(
        context, "Connects stdin and stdout to a daemon on this host. heddle gather "
                 "runs it through ssh.");
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (argc > 1 || isatty(STDIN_FILENO) || isatty(STDOUT_FILENO))
        return fail(error, "relay is for heddle gather to run, without arguments or a terminal");
    return run_relay(error);
}
