#include "collector/daemon/control.h"
#include "collector/os/message.h"
#include "collector/os/say.h"
#include "common/fail.h"
#include "trace/chunk_writer.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TIMEOUT_S = 60 };

typedef struct {
    char *socket;
    gboolean json, force;
    const char *operand;
    json_t *reply;
    int fd; /* that came with it, or -1 */
} ControlCall;

static json_int_t number(const ControlCall *exchange, const char *name)
{
    return message_number(exchange->reply, name);
}

static const char *text(const ControlCall *exchange, const char *name)
{
    return message_text(exchange->reply, name);
}

static bool show_status(const ControlCall *exchange, G_GNUC_UNUSED GError **error)
{
    const char *trace = text(exchange, "trace");
    printf("state      %s\nprocesses  %lld\n", trace ? "recording" : "stopped",
           number(exchange, "processes"));
    if (trace)
        printf("trace      %s\nbytes      %lld\nlost       %lld\n", trace,
               number(exchange, "bytes"), number(exchange, "lost"));
    if (text(exchange, "holder"))
        say_answer("held by    %s", text(exchange, "holder"));
    if (number(exchange, "waiting"))
        printf("waiting    %lld\n", number(exchange, "waiting"));
    return true;
}

static bool show_started(const ControlCall *exchange, G_GNUC_UNUSED GError **error)
{
    puts(text(exchange, "trace"));
    return true;
}

static bool show_closed(const ControlCall *exchange, G_GNUC_UNUSED GError **error)
{
    if (text(exchange, "closed"))
        puts(text(exchange, "closed"));
    else
        say("the daemon was not recording");
    return true;
}

static bool save_snapshot(const ControlCall *exchange, GError **error)
{
    gsize size = 0;
    void *bytes = g_base64_decode(text(exchange, "ending") ?: "", &size);
    g_autoptr(GBytes) ending = g_bytes_new_take(bytes, size);
    const TraceExtent extent = {(uint64_t)number(exchange, "first_kept"),
                                (uint64_t)number(exchange, "bytes"), ending};
    return trace_copy(exchange->fd, &extent, exchange->operand, error);
}

typedef struct {
    const char *name, *operand;
    bool (*conclude)(const ControlCall *exchange, GError **error);
    const char *help;
} Verb;

static const Verb verbs[] = {
    {"status", NULL, show_status, "say whether it is recording, and where to"},
    {"start", NULL, show_started, "begin a trace unless one is open, and print its path"},
    {"stop", NULL, show_closed, "complete the open trace, and print its path"},
    {"mark", "TEXT", NULL, "note this moment in the trace"},
    {"snapshot", "FILE", save_snapshot, "write the trace so far, without stopping"},
};

static bool ask(ControlCall *exchange, const Verb *verb, GError **error)
{
    const char *mark = g_str_equal(verb->name, "mark") ? exchange->operand : "";
    if (strlen(mark) > MAX_MARK_BYTES)
        return fail(error, "a mark can have at most %d bytes", MAX_MARK_BYTES);
    json_auto_t *request = json_pack("{ss so sb}", "command", verb->name, "text",
                                     control_text(mark), "force", exchange->force);
    const int fd = message_connect(exchange->socket);
    if (fd < 0)
        return fail(error, "cannot reach a daemon at %s: %s", exchange->socket, g_strerror(errno));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = TIMEOUT_S},
               sizeof(struct timeval));
    char answer[MAX_CONTROL_BYTES];
    const ssize_t size = control_send(fd, request, -1)
                             ? message_receive(fd, answer, sizeof answer, &exchange->fd)
                             : -1;
    close(fd);
    exchange->reply = size > 0 ? json_loadb(answer, (size_t)size, 0, NULL) : NULL;
    if (!exchange->reply)
        return fail(error, "the daemon at %s did not answer", exchange->socket);
    return !text(exchange, "error") || fail(error, "%s", text(exchange, "error"));
}

static char *describe_verbs(void)
{
    GString *list = g_string_new("Controls heddle daemon.\n");
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        g_autofree char *form = g_strjoin(" ", verbs[i].name, verbs[i].operand, NULL);
        g_string_append_printf(list, "\n  %-15s %s", form, verbs[i].help);
    }
    return g_string_free(list, false);
}

static const Verb *parse(ControlCall *exchange, int argc, char **argv, GError **error)
{
    const GOptionEntry entries[] = {
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &exchange->socket, "the daemon's socket", "PATH"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &exchange->json, "print the answer as JSON", NULL},
        {"force", 0, 0, G_OPTION_ARG_NONE, &exchange->force,
         "let stop end the reservation of a heddle gather", NULL},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("COMMAND");
    g_autofree char *summary = describe_verbs();
    g_set_prgname("heddle ctl");
    g_option_context_set_summary(context, summary);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return NULL;
    for (size_t i = 0; exchange->socket && argc > 1 && i < G_N_ELEMENTS(verbs); i++) {
        if (g_str_equal(argv[1], verbs[i].name) && argc == (verbs[i].operand ? 3 : 2)) {
            exchange->operand = argv[argc - 1];
            return &verbs[i];
        }
    }
    fail(error, "ctl takes --socket PATH, then status, start, stop, mark TEXT or snapshot FILE");
    return NULL;
}

static bool control(ControlCall *exchange, int argc, char **argv, GError **error)
{
    const Verb *verb = parse(exchange, argc, argv, error);
    if (!verb || !ask(exchange, verb, error))
        return false;
    if (verb->operand || !exchange->json)
        return !verb->conclude || verb->conclude(exchange, error);
    json_dumpf(exchange->reply, stdout, JSON_COMPACT);
    putchar('\n');
    return true;
}

bool ctl_main(int argc, char **argv, GError **error)
{
    ControlCall exchange = {.fd = -1};
    const bool done = control(&exchange, argc, argv, error);
    json_decref(exchange.reply);
    g_free(exchange.socket);
    return done;
}
