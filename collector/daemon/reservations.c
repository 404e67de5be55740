#include "collector/daemon/reservations.h"

#include "collector/daemon/control.h"
#include "collector/hosts/advertisement.h"
#include "collector/hosts/protocol.h"
#include "collector/os/message.h"
#include "collector/os/say.h"
#include "common/fail.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { MAX_NAME_CHARACTERS = 200 };

typedef struct {
    Reservations *all;
    int socket;
    guint socket_source, lease_source;
    /* The lease is counted in ticks, so that a stall of the daemon is not blamed on the client. */
    unsigned silent_ticks;
    char *name;
    json_int_t ticket; /* 0 unless it is in line, or the holder */
    char *id;
    char *trace;      /* the one that it started, or NULL */
    bool has_fetched; /* that trace */
} Client;

struct Reservations {
    Archive *archive;
    Advertisement *as_free, *as_any; /* both NULL without --advertise */
    char *id;
    guint lease_ms;
    GPtrArray *clients;
    Client *holder; /* or NULL */
    char *holder_text;
    json_int_t last_ticket;
};

typedef struct {
    const json_t *asked;
    json_t *reply;
    int fd; /* to send with it, or -1 */
} Exchange;

void reservations_update_advertisement(Reservations *all)
{
    if (!all->as_free)
        return;
    advertisement_set_published(all->as_free, !all->holder && !all->archive->path);
    advertisement_set_published(all->as_any, true);
}

static void release(Client *client, const char *how)
{
    Reservations *all = client->all;
    if (all->holder != client)
        return;
    archive_stop_and_say(all->archive);
    say("released by %s: %s", client->name, how);
    all->holder = NULL;
    g_clear_pointer(&all->holder_text, g_free);
    g_clear_pointer(&client->trace, g_free);
    client->has_fetched = false;
    reservations_update_advertisement(all);
}

static void free_client(void *data)
{
    Client *client = data;
    g_source_remove(client->socket_source);
    g_source_remove(client->lease_source);
    close(client->socket);
    g_free(client->name);
    g_free(client->id);
    g_free(client->trace);
    g_free(client);
}

static void tell_error(const Client *client, const char *reason)
{
    json_auto_t *message = json_pack("{so}", "error", control_text(reason));
    control_send(client->socket, message, -1);
}

/* Nothing that the client has sent, or will send, is read after this. */
static void drop(Client *client, const char *reason)
{
    tell_error(client, reason);
    release(client, reason);
    g_ptr_array_remove_fast(client->all->clients, client);
}

static bool is_ahead(const Client *a, const Client *b)
{
    return a->ticket != b->ticket ? a->ticket < b->ticket : strcmp(a->id, b->id) < 0;
}

/* NULL if it is this client's turn. */
static char *find_refusal(const Client *client)
{
    const Reservations *all = client->all;
    if (all->holder)
        return g_strconcat("it is held by ", all->holder_text, NULL);
    if (all->archive->path)
        return g_strdup_printf("it is already recording, to %s; heddle ctl stop there frees it",
                               all->archive->path);
    const Client *first = client;
    for (guint i = 0; i < all->clients->len; i++) {
        const Client *other = all->clients->pdata[i];
        if (other->ticket && is_ahead(other, first))
            first = other;
    }
    return first == client ? NULL : g_strconcat("it is to be reserved next by ", first->name, NULL);
}

static bool refuses(const Client *client, Exchange *exchange)
{
    g_autofree char *refusal = find_refusal(client);
    if (refusal)
        json_object_set_new(exchange->reply, "refusal", control_text(refusal));
    return refusal != NULL;
}

static bool queue(Client *client, Exchange *exchange, GError **error)
{
    const json_int_t ticket = message_number(exchange->asked, "ticket");
    const char *id = message_text(exchange->asked, "id");
    if (ticket < 1 || ticket > MAX_TICKET || !id)
        return fail(error, "a queue request needs a ticket and an id");
    release(client, "it could not get all its hosts");
    client->ticket = ticket;
    g_free(client->id);
    client->id = g_strdup(id);
    client->all->last_ticket = MAX(client->all->last_ticket, ticket);
    refuses(client, exchange);
    return true;
}

static bool reserve(Client *client, Exchange *exchange, GError **error)
{
    Reservations *all = client->all;
    if (!client->ticket)
        return fail(error, "only a client that has queued can reserve the daemon");
    if (refuses(client, exchange))
        return true;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *since = g_date_time_format(now, "%F %T UTC");
    all->holder = client;
    all->holder_text = g_strconcat(client->name, " since ", since, NULL);
    say("reserved by %s", client->name);
    reservations_update_advertisement(all);
    return true;
}

static bool leave(Client *client, Exchange *exchange, G_GNUC_UNUSED GError **error)
{
    if (client->has_fetched && json_is_true(json_object_get(exchange->asked, "delivered")) &&
        unlink(client->trace) == 0)
        say("removed %s, which has been delivered", client->trace);
    release(client, "it is done");
    client->ticket = 0;
    return true;
}

static bool start(Client *client, Exchange *exchange, GError **error)
{
    Archive *archive = client->all->archive;
    if (client->all->holder != client || client->trace)
        return fail(error, "only the holder can start a trace, and only one");
    if (!archive_start(archive, error))
        return false;
    client->trace = g_strdup(archive->path);
    json_object_set_new(exchange->reply, "trace", control_text(client->trace));
    json_object_set_new(exchange->reply, "processes", json_integer(archive_processes(archive)));
    return true;
}

/* The relay reads the file, so that the daemon does not wait for the network. */
static bool stop(Client *client, Exchange *exchange, GError **error)
{
    Archive *archive = client->all->archive;
    if (!client->trace || client->has_fetched)
        return fail(error, "only the client that started a trace can stop it, and only once");
    g_autoptr(GError) warning = NULL;
    if (!archive->path)
        fail(&warning, "its trace ended early: %s",
             archive->last_failure ?: "the daemon has a shorter --duration");
    else
        archive_stop(archive, &warning);
    if (warning)
        json_object_set_new(exchange->reply, "warning", control_text(warning->message));
    struct stat file;
    exchange->fd = open(client->trace, O_RDONLY | O_CLOEXEC);
    if (exchange->fd < 0 || fstat(exchange->fd, &file) != 0)
        return fail(error, "cannot read %s: %s", client->trace, g_strerror(errno));
    json_object_set_new(exchange->reply, "bytes", json_integer(file.st_size));
    client->has_fetched = true;
    return true;
}

static bool carry_out(Client *client, Exchange *exchange, GError **error)
{
    static const struct {
        const char *name;
        bool (*run)(Client *client, Exchange *exchange, GError **error);
    } commands[] = {
        {"queue", queue}, {"reserve", reserve}, {"leave", leave}, {"start", start}, {"stop", stop}};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_strcmp0(message_text(exchange->asked, "command"), commands[i].name) == 0)
            return commands[i].run(client, exchange, error);
    return fail(error, UNKNOWN_REQUEST);
}

static void answer(Client *client, const char *text, size_t size)
{
    json_auto_t *asked = json_loadb(text, size, 0, NULL);
    json_auto_t *reply = json_object();
    Exchange exchange = {asked, reply, -1};
    g_autoptr(GError) error = NULL;
    if (!carry_out(client, &exchange, &error))
        drop(client, error->message);
    else if (!control_send(client->socket, reply, exchange.fd))
        drop(client, "its connection ended");
    if (exchange.fd >= 0)
        close(exchange.fd);
}

static gboolean receive(int socket, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Client *client = data;
    char text[MAX_CONTROL_BYTES];
    const ssize_t size = recv(socket, text, sizeof text, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return G_SOURCE_CONTINUE;
    client->silent_ticks = 0;
    if (size <= 0)
        drop(client, "its connection ended");
    else if (text[0] != HEARTBEAT_PACKET[0])
        answer(client, text, (size_t)size);
    return G_SOURCE_CONTINUE;
}

static gboolean tick(void *data)
{
    Client *client = data;
    if (++client->silent_ticks > HEARTBEATS_PER_LEASE)
        drop(client, "the lease ran out");
    return G_SOURCE_CONTINUE;
}

bool reservations_greet(Reservations *all, int socket, const json_t *hello, json_t *reply,
                        GError **error)
{
    const char *name = message_text(hello, "client");
    if (message_number(hello, "protocol") != HOSTS_PROTOCOL || !name)
        return fail(error, UNKNOWN_REQUEST);
    const int kept = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (kept < 0)
        return fail(error, "the daemon cannot take another client: %s", g_strerror(errno));
    Client *client = g_new(Client, 1);
    *client = (Client){
        .all = all,
        .socket = kept,
        .socket_source = g_unix_fd_add(kept, G_IO_IN, receive, client),
        .lease_source = g_timeout_add(all->lease_ms / HEARTBEATS_PER_LEASE, tick, client),
        .name = g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), MAX_NAME_CHARACTERS))};
    g_ptr_array_add(all->clients, client);
    json_object_update_new(reply, json_pack("{ss si sI}", "daemon", all->id, "lease_ms",
                                            (int)all->lease_ms, "last_ticket", all->last_ticket));
    return true;
}

const char *reservations_holder(const Reservations *all)
{
    return all->holder_text;
}

unsigned reservations_waiting(const Reservations *all)
{
    unsigned count = 0;
    for (guint i = 0; i < all->clients->len; i++) {
        const Client *client = all->clients->pdata[i];
        count += client->ticket && client != all->holder;
    }
    return count;
}

void reservations_revoke(Reservations *all)
{
    if (all->holder)
        drop(all->holder, "heddle ctl stop --force ended the reservation");
}

Reservations *reservations_new(Archive *archive, GError **error)
{
    const RecordOptions *options = archive->options;
    g_autoptr(Reservations) all = g_new(Reservations, 1);
    *all = (Reservations){
        .archive = archive,

        .id = g_uuid_string_random(),
        .lease_ms = (guint)((options->lease_s > 0 ? options->lease_s : DEFAULT_LEASE_S) * 1000),
        .clients = g_ptr_array_new_with_free_func(free_client)};
    if (options->advertises &&
        !((all->as_free = advertisement_new(SERVICE_FREE, options->socket, error)) &&
          (all->as_any = advertisement_new(SERVICE_ANY, options->socket, error))))
        return NULL;
    return g_steal_pointer(&all);
}

void reservations_free(Reservations *all)
{
    g_clear_pointer(&all->as_free, advertisement_free);
    g_clear_pointer(&all->as_any, advertisement_free);
    for (guint i = 0; i < all->clients->len; i++)
        tell_error(all->clients->pdata[i], "the daemon was told to end");
    g_ptr_array_unref(all->clients);
    g_free(all->holder_text);
    g_free(all->id);
    g_free(all);
}
