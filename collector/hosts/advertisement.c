#include "collector/hosts/advertisement.h"

#include "collector/hosts/address.h"
#include "collector/hosts/child.h"
#include "collector/os/say.h"
#include "common/fail.h"

#include <unistd.h>

/* The daemon is reached through ssh. Clients take the port from their own configuration. */
#define SSH_PORT "22"

enum { FIRST_RETRY_S = 1, LAST_RETRY_S = 32 };

struct Advertisement {
    const char *service;
    char *text;
    bool is_published;
    Child *publisher; /* or NULL */
    unsigned serial;
    int64_t started_us;
    guint retry_source;
    guint retry_s; /* 0 unless the last attempt failed */
};

static gboolean publish(void *data);

static void take_failure(void *context, G_GNUC_UNUSED bool succeeded, const char *complaint)
{
    Advertisement *self = context;
    if (g_get_monotonic_time() - self->started_us > LAST_RETRY_S * G_USEC_PER_SEC)
        self->retry_s = 0;
    if (self->retry_s == 0)
        say("cannot advertise %s for now: %s; heddle gather --host still works", self->service,
            complaint);
    self->retry_s = CLAMP(self->retry_s * 2, FIRST_RETRY_S, LAST_RETRY_S);
    self->retry_source = g_timeout_add_seconds(self->retry_s, publish, self);
    g_clear_pointer(&self->publisher, child_free);
}

static gboolean publish(void *data)
{
    Advertisement *self = data;
    /* Avahi may not have noticed yet that the last publisher has gone, and refuses a name twice. */
    g_autofree char *name =
        g_strdup_printf("heddle %d.%u on %.30s", getpid(), ++self->serial, g_get_host_name());
    const char *command[] = {"avahi-publish", "--service", name, self->service,
                             SSH_PORT,        self->text,  NULL};
    g_autoptr(GError) error = NULL;
    self->retry_source = 0;
    self->started_us = g_get_monotonic_time();
    self->publisher = child_start(command, -1, take_failure, self, &error);
    if (!self->publisher)
        take_failure(self, false, error->message);
    return G_SOURCE_REMOVE;
}

void advertisement_set_published(Advertisement *self, bool is_published)
{
    if (is_published == self->is_published)
        return;
    self->is_published = is_published;
    g_clear_pointer(&self->publisher, child_free);
    g_clear_handle_id(&self->retry_source, g_source_remove);
    if (is_published)
        publish(self);
}

Advertisement *advertisement_new(const char *service, const char *socket, GError **error)
{
    g_autofree char *absolute =
        *socket == '@' ? g_strdup(socket) : g_canonicalize_filename(socket, NULL);
    if (!address_is_plain_socket(absolute)) {
        fail(error, "--advertise needs a short socket path of letters, digits and /._+-, not '%s'",
             absolute);
        return NULL;
    }
    Advertisement *self = g_new0(Advertisement, 1);
    self->service = service;
    self->text = g_strconcat(SOCKET_KEY, absolute, NULL);
    return self;
}

void advertisement_free(Advertisement *self)
{
    advertisement_set_published(self, false);
    g_free(self->text);
    g_free(self);
}
