#include "collector/hosts/session.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

Session *session_new(const HostAddress *address)
{
    Session *session = g_new(Session, 1);
    *session = (Session){
        .address = address_copy(address), .label = address_format(address), .fd = -1, .ssh_fd = -1};
    return session;
}

/* The channel itself stays, since one of its handlers may be the caller. */
static void hang_up(Session *session)
{
    if (session->channel)
        channel_stop(session->channel);
    g_clear_pointer(&session->ssh, child_free);
    if (session->fd >= 0) {
        close(session->fd);
        close(session->ssh_fd);
    }
    session->fd = session->ssh_fd = -1;
}

void session_abandon(Session *session, const char *format, ...)
{
    if (session->state == SESSION_LOST)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_free(session->failure);
    session->failure = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    session->failed_connections += session->state == SESSION_CONNECTING;
    session->state = SESSION_LOST;
    session->lost_us = g_get_monotonic_time();
    hang_up(session);
}

static void take_greeting(Session *session, json_t *greeting)
{
    /* Anything else is from a login script. */
    if (!message_text(greeting, "daemon"))
        return;
    session->greeting = json_incref(greeting);
    session->state = SESSION_READY;
    session->failed_connections = 0;
    channel_set_lease(session->channel, message_number(greeting, "lease_ms"));
}

static void take_message(void *context, json_t *message)
{
    Session *session = context;
    const json_int_t bytes = message_number(message, "bytes");
    if (message_text(message, "error")) {
        session_abandon(session, "%s", message_text(message, "error"));
    } else if (session->state == SESSION_CONNECTING) {
        take_greeting(session, message);
    } else if (session->state != SESSION_ASKING) {
        session_abandon(session, "it sent a reply to no request");
    } else if (session->download && bytes <= 0) {
        session_abandon(session, "its trace is empty");
    } else {
        session->answer = json_incref(message);
        if (session->download)
            channel_expect_file(session->channel, (uint64_t)bytes);
        else
            session->state = SESSION_READY;
    }
}

static void take_file_part(void *context, const char *bytes, size_t size, bool is_last)
{
    Session *session = context;
    download_append(session->download, bytes, size, is_last);
    session->received_bytes += size;
    if (is_last) {
        session->download = NULL;
        session->state = SESSION_READY;
    }
}

static void take_channel_end(void *context, ChannelEnd why)
{
    Session *session = context;
    if (why == CHANNEL_SILENT)
        session_abandon(session, "it did not answer for %g s", channel_lease_s(session->channel));
    else
        session_abandon(session, "what it sent is not from heddle relay");
}

static void take_ssh_end(void *context, G_GNUC_UNUSED bool succeeded, const char *complaint)
{
    Session *session = context;
    channel_drain(session->channel);
    session_abandon(session, "%s", complaint);
}

/* The socket goes in the first message, so that no text from the network meets the host's shell. */
static GStrv ssh_command(const HostAddress *address, const SessionSettings *settings)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    /* Many connections cannot share a terminal for prompts. A configured forwarding would open a
     * port, and other sessions would die with a master that is killed. */
    g_strv_builder_add_many(words, "ssh", "-T", "-x", "-oBatchMode=yes", "-oLogLevel=ERROR",
                            "-oClearAllForwardings=yes", "-oControlMaster=no",
                            "-oRemoteCommand=none", NULL);
    /* Otherwise accept-new would trust whoever advertises. */
    if (address->is_advertised)
        g_strv_builder_add(words, "-oStrictHostKeyChecking=yes");
    if (settings->ssh_config)
        g_strv_builder_add_many(words, "-F", settings->ssh_config, NULL);
    g_strv_builder_add_many(words, "--", address->name, settings->remote_heddle, "relay", NULL);
    return g_strv_builder_end(words);
}

static void forget_connection(Session *session)
{
    hang_up(session);
    g_clear_pointer(&session->channel, channel_free);
    g_clear_pointer(&session->greeting, json_decref);
    g_clear_pointer(&session->answer, json_decref);
}

void session_connect(Session *session, const SessionSettings *settings)
{
    static const ChannelHandlers handlers = {
        .message = take_message, .file_part = take_file_part, .ended = take_channel_end};
    forget_connection(session);
    session->state = SESSION_CONNECTING;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        session_abandon(session, "cannot start ssh: %s", g_strerror(errno));
        return;
    }
    g_auto(GStrv) command = ssh_command(session->address, settings);
    g_autoptr(GError) error = NULL;
    session->fd = ends[0];
    session->ssh =
        child_start((const char *const *)command, ends[1], take_ssh_end, session, &error);
    /* While this end stays open, the channel never sees ssh close its own. It thus lasts until ssh
     * has exited and said why, or else until its lease runs out. */
    session->ssh_fd = ends[1];
    if (!session->ssh) {
        session_abandon(session, "%s", error->message);
        return;
    }
    session->channel = channel_new(session->fd, session->fd, &handlers, session);
    json_auto_t *hello = json_pack("{ss si ss ss}", "command", "hello", "protocol", HOSTS_PROTOCOL,
                                   "socket", session->address->socket, "client", settings->client);
    channel_send(session->channel, hello);
}

json_t *request_new(const char *command)
{
    return json_pack("{ss}", "command", command);
}

void session_ask(Session *session, json_t *request)
{
    json_auto_t *owned = request;
    if (session->state != SESSION_READY)
        return;
    g_clear_pointer(&session->answer, json_decref);
    session->state = SESSION_ASKING;
    channel_send(session->channel, owned);
}

void session_free(Session *session)
{
    forget_connection(session);
    address_free(session->address);
    g_free(session->label);
    g_free(session->failure);
    g_free(session);
}
