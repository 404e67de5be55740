/* A client's connection to one daemon, through ssh, in GLib's default main context. */
#pragma once

#include "collector/hosts/address.h"
#include "collector/hosts/channel.h"
#include "collector/hosts/child.h"
#include "collector/hosts/download.h"

typedef struct {
    const char *ssh_config;    /* or NULL */
    const char *remote_heddle; /* for the host's shell */
    const char *client;        /* who this is, for those whom a daemon refuses */
} SessionSettings;

typedef enum {
    SESSION_NEW,
    SESSION_CONNECTING,
    SESSION_READY,
    SESSION_ASKING,
    SESSION_LOST, /* it can be connected again */
} SessionState;

typedef struct {
    HostAddress *address;
    char *label; /* for messages */
    SessionState state;
    json_t *greeting;            /* the answer to hello, once it has come */
    json_t *answer;              /* to the last request; NULL until it has come */
    char *failure;               /* why it was last lost, or NULL if it never was */
    unsigned failed_connections; /* in a row */
    int64_t lost_us;
    uint64_t received_bytes; /* of the trace */
    Download *download;      /* borrowed: if set, the next answer is followed by a trace for it */

    Child *ssh;
    Channel *channel;
    int fd, ssh_fd; /* the two ends of ssh's stdin and stdout, or -1 */
} Session;

Session *session_new(const HostAddress *address);
void session_free(Session *session);

void session_connect(Session *session, const SessionSettings *settings);

static inline bool session_is_connected(const Session *session)
{
    return session->state == SESSION_READY || session->state == SESSION_ASKING;
}

/* Takes the request. Does nothing unless the session is ready. */
void session_ask(Session *session, json_t *request);
json_t *request_new(const char *command);

/* Hangs up, which gives back the host. Does nothing to a session that is lost already. */
void session_abandon(Session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);
