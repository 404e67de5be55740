#include "collector/hosts/channel.h"

#include <errno.h>
#include <glib-unix.h>

enum { PART_BYTES = 1 << 16 };

struct Channel {
    int input, output;
    guint input_source, output_source, heartbeat_source;
    const ChannelHandlers *handlers;
    void *context;
    bool is_stopped, has_lease;
    guint lease_ms;
    /* The lease is counted in heartbeats, so that a stall of this process is not blamed on the
     * peer. */
    unsigned silent_heartbeats;

    GString *line; /* received so far */
    uint64_t expected_bytes;

    GString *unsent, *after_file;
    int file; /* or -1 */
    uint64_t file_offset, file_size;
};

void channel_stop(Channel *channel)
{
    channel->is_stopped = true;
    g_clear_handle_id(&channel->input_source, g_source_remove);
    g_clear_handle_id(&channel->output_source, g_source_remove);
    g_clear_handle_id(&channel->heartbeat_source, g_source_remove);
}

static void end(Channel *channel, ChannelEnd why)
{
    channel_stop(channel);
    channel->handlers->ended(channel->context, why);
}

static void take_line(Channel *channel)
{
    const size_t length = channel->line->len;
    json_auto_t *message = json_loadb(channel->line->str, length, 0, NULL);
    g_string_truncate(channel->line, 0);
    if (json_is_object(message))
        channel->handlers->message(channel->context, message);
    else if (length > 0 && channel->has_lease)
        end(channel, CHANNEL_GARBLED);
}

/* Returns how many of the bytes it has used. */
static size_t take_bytes(Channel *channel, const char *bytes, size_t size)
{
    if (channel->expected_bytes > 0) {
        size = MIN(size, channel->expected_bytes);
        channel->expected_bytes -= size;
        channel->handlers->file_part(channel->context, bytes, size, channel->expected_bytes == 0);
        return size;
    }
    const char *newline = memchr(bytes, '\n', size);
    const size_t length = newline ? (size_t)(newline - bytes) : size;
    g_string_append_len(channel->line, bytes, (gssize)length);
    if (channel->line->len > MAX_CONTROL_BYTES)
        end(channel, CHANNEL_GARBLED);
    else if (newline)
        take_line(channel);
    return length + (newline != NULL);
}

static bool receive_some(Channel *channel)
{
    char bytes[PART_BYTES];
    const ssize_t size = read(channel->input, bytes, sizeof bytes);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        end(channel, CHANNEL_CLOSED);
    if (size <= 0)
        return false;
    if (channel->has_lease)
        channel->silent_heartbeats = 0;
    if (channel->handlers->heard)
        channel->handlers->heard(channel->context);
    for (size_t used = 0; used < (size_t)size && !channel->is_stopped;)
        used += take_bytes(channel, bytes + used, (size_t)size - used);
    return true;
}

static gboolean receive(G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, void *channel)
{
    receive_some(channel);
    return G_SOURCE_CONTINUE;
}

void channel_drain(Channel *channel)
{
    while (!channel->is_stopped && receive_some(channel))
        continue;
}

static bool read_file_part(Channel *channel)
{
    char bytes[PART_BYTES];
    const ssize_t size =
        pread(channel->file, bytes, MIN(sizeof bytes, channel->file_size - channel->file_offset),
              (off_t)channel->file_offset);
    if (size <= 0)
        return false;
    g_string_append_len(channel->unsent, bytes, size);
    channel->file_offset += (uint64_t)size;
    if (channel->file_offset == channel->file_size) {
        close(channel->file);
        channel->file = -1;
        g_string_append(channel->unsent, channel->after_file->str);
        g_string_truncate(channel->after_file, 0);
    }
    return true;
}

bool channel_has_output(const Channel *channel)
{
    return !channel->is_stopped && (channel->unsent->len > 0 || channel->file >= 0);
}

static gboolean transmit(int fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
    Channel *channel = data;
    if (channel->unsent->len == 0 && !read_file_part(channel)) {
        end(channel, CHANNEL_FILE_FAILED);
        return G_SOURCE_REMOVE;
    }
    const ssize_t size = write(fd, channel->unsent->str, channel->unsent->len);
    if (size < 0 && errno != EAGAIN) {
        /* The peer's last message may say why it has gone. */
        channel_drain(channel);
        if (!channel->is_stopped)
            end(channel, CHANNEL_CLOSED);
    }
    g_string_erase(channel->unsent, 0, MAX(size, 0));
    if (!channel_has_output(channel))
        g_clear_handle_id(&channel->output_source, g_source_remove);
    return G_SOURCE_CONTINUE;
}

static void watch_output(Channel *channel)
{
    if (!channel->output_source && channel_has_output(channel))
        channel->output_source = g_unix_fd_add(channel->output, G_IO_OUT, transmit, channel);
}

static void send_line(Channel *channel, const char *line)
{
    g_string_append_printf(channel->file < 0 ? channel->unsent : channel->after_file, "%s\n", line);
    watch_output(channel);
}

void channel_send(Channel *channel, const json_t *message)
{
    g_autofree char *line = json_dumps(message, JSON_COMPACT);
    send_line(channel, line);
}

void channel_send_file(Channel *channel, int fd, uint64_t size)
{
    if (size == 0) {
        close(fd);
        return;
    }
    channel->file = fd;
    channel->file_offset = 0;
    channel->file_size = size;
    watch_output(channel);
}

void channel_expect_file(Channel *channel, uint64_t size)
{
    channel->expected_bytes = size;
}

static gboolean beat(void *data)
{
    Channel *channel = data;
    if (++channel->silent_heartbeats > HEARTBEATS_PER_LEASE)
        end(channel, CHANNEL_SILENT);
    else if (!channel_has_output(channel))
        send_line(channel, "");
    return G_SOURCE_CONTINUE;
}

static void start_heartbeat(Channel *channel, guint lease_ms)
{
    channel->lease_ms = lease_ms;
    channel->silent_heartbeats = 0;
    g_clear_handle_id(&channel->heartbeat_source, g_source_remove);
    if (!channel->is_stopped)
        channel->heartbeat_source = g_timeout_add(lease_ms / HEARTBEATS_PER_LEASE, beat, channel);
}

void channel_set_lease(Channel *channel, json_int_t lease_ms)
{
    channel->has_lease = true;
    start_heartbeat(channel, (guint)CLAMP(lease_ms, MIN_LEASE_S * 1000, MAX_LEASE_S * 1000));
}

double channel_lease_s(const Channel *channel)
{
    return channel->lease_ms / 1000.0;
}

Channel *channel_new(int input, int output, const ChannelHandlers *handlers, void *context)
{
    Channel *channel = g_new(Channel, 1);
    *channel = (Channel){.input = input,
                         .output = output,
                         .handlers = handlers,
                         .context = context,
                         .line = g_string_new(NULL),
                         .unsent = g_string_new(NULL),
                         .after_file = g_string_new(NULL),
                         .file = -1};
    g_unix_set_fd_nonblocking(input, true, NULL);
    g_unix_set_fd_nonblocking(output, true, NULL);
    channel->input_source = g_unix_fd_add(input, G_IO_IN, receive, channel);
    start_heartbeat(channel, DEFAULT_LEASE_S * 1000);
    /* This ends whatever line a login script has left unfinished. */
    send_line(channel, "");
    return channel;
}

void channel_free(Channel *channel)
{
    channel_stop(channel);
    if (channel->file >= 0)
        close(channel->file);
    g_string_free(channel->line, true);
    g_string_free(channel->unsent, true);
    g_string_free(channel->after_file, true);
    g_free(channel);
}
