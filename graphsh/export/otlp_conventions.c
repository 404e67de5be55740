#include "graphsh/export/otlp_conventions.h"

#include "graphsh/traffic/addresses.h"

#include <stdlib.h>
#include <string.h>

enum { HTTP_CLIENT_ERROR = 400, HTTP_SERVER_ERROR = 500 };

typedef struct {
    const char *system, *operation, *status;
} AttributeKeys;

static const AttributeKeys DATABASE = {"db.system.name", "db.operation.name",
                                       "db.response.status_code"};
static const AttributeKeys RPC = {"rpc.system.name", "rpc.method", "rpc.response.status_code"};
static const AttributeKeys MESSAGING = {"messaging.system", "messaging.operation.name", NULL};

/* The lists are of words between spaces. A protocol has one of the two, or none. */
static const struct {
    const char *protocol, *system;
    const AttributeKeys *keys;
    const char *successes, *failures;
    const char *server_failures; /* if a server is not to blame for all */
} CONVENTIONS[] = {
    {"redis", "redis", &DATABASE, .successes = " OK "},
    {"mysql", "mysql", &DATABASE, .successes = " OK "},
    {"postgresql", "postgresql", &DATABASE, .successes = " OK "},
    {"memcached", "memcached", &DATABASE,
     .failures = " ERROR CLIENT_ERROR SERVER_ERROR AUTH_ERROR "},
    {"grpc", "grpc", &RPC, .successes = " OK ",
     .server_failures = " UNKNOWN DEADLINE_EXCEEDED UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS "},
    {"giop", "corba", &RPC, .failures = " USER_EXCEPTION SYSTEM_EXCEPTION "},
    {"ice", "ice", &RPC, .successes = " Ok "},
    {"thrift", "thrift", &RPC, .successes = " success "},
    {"mqtt", "mqtt", .keys = &MESSAGING},
    {"zmtp", "zeromq", .keys = &MESSAGING},
};

static void set_text(json_t *attributes, const char *key, const char *text)
{
    if (key && text && *text)
        json_object_set_new(attributes, key, json_string(text));
}

static bool has_word(const char *list, const char *word)
{
    g_autofree char *spaced = g_strconcat(" ", word, " ", NULL);
    return list && strstr(list, spaced);
}

/* An operation that was recorded with --paths has the path or topic after a space. */
static void set_operation(json_t *attributes, const char *operation, const char *key,
                          const char *path_key)
{
    g_auto(GStrv) parts = g_strsplit(operation ?: "", " ", 2);
    set_text(attributes, key, parts[0]);
    set_text(attributes, path_key, parts[0] ? parts[1] : NULL);
}

static void describe_http(const Exchange *exchange, json_t *attributes)
{
    set_text(attributes, "network.protocol.name", "http");
    /* The trace does not tell 1.0 from 1.1. */
    if (g_strcmp0(exchange->protocol, "http/2") == 0)
        set_text(attributes, "network.protocol.version", "2");
    set_operation(attributes, exchange->operation, "http.request.method", "url.path");
    const long status = strtol(exchange->status ?: "", NULL, 10);
    if (status > 0)
        json_object_set_new(attributes, "http.response.status_code", json_integer(status));
    if (status >= (exchange->is_incoming ? HTTP_SERVER_ERROR : HTTP_CLIENT_ERROR))
        set_text(attributes, "error.type", exchange->status);
}

void otlp_describe_protocol(const Exchange *exchange, json_t *attributes)
{
    const char *protocol = exchange->protocol ?: "", *operation = exchange->operation;
    const char *status = exchange->status;
    if (g_str_has_prefix(protocol, "http/")) {
        describe_http(exchange, attributes);
        return;
    }
    size_t i = 0;
    while (i < G_N_ELEMENTS(CONVENTIONS) && !g_str_equal(protocol, CONVENTIONS[i].protocol))
        i++;
    if (i == G_N_ELEMENTS(CONVENTIONS)) {
        set_text(attributes, "network.protocol.name", protocol);
        set_text(attributes, "heddle.status", status);
        return;
    }
    const AttributeKeys *keys = CONVENTIONS[i].keys;
    set_text(attributes, keys->system, CONVENTIONS[i].system);
    if (keys == &MESSAGING)
        set_operation(attributes, operation, keys->operation, "messaging.destination.name");
    else if (operation)
        set_text(attributes, keys->operation, operation + (*operation == '/'));
    set_text(attributes, keys->status, status);
    const char *failures =
        (exchange->is_incoming ? CONVENTIONS[i].server_failures : NULL) ?: CONVENTIONS[i].failures;
    if (status &&
        (failures ? has_word(failures, status)
                  : CONVENTIONS[i].successes && !has_word(CONVENTIONS[i].successes, status)))
        set_text(attributes, "error.type", status);
}

static void set_address(json_t *attributes, const char *address, const char *key,
                        const char *port_key)
{
    const char *port = address_port(address);
    if (!*port)
        return;
    const size_t bracket = *address == '[';
    json_object_set_new(attributes, key,
                        json_stringn(address + bracket, (size_t)(port - address) - 2 * bracket));
    json_object_set_new(attributes, port_key, json_integer(strtol(port + 1, NULL, 10)));
}

void otlp_describe_connection(const Exchange *exchange, const End *end, json_t *attributes)
{
    const char *server = exchange->is_incoming ? end->local : end->remote;
    if (end->kind != CHANNEL_TCP && end->kind != CHANNEL_UDP) {
        set_text(attributes, "network.transport", end->kind == CHANNEL_PIPE ? "pipe" : "unix");
        set_text(attributes, "server.address", server);
        return;
    }
    set_text(attributes, "network.transport", end->kind == CHANNEL_TCP ? "tcp" : "udp");
    set_address(attributes, server, "server.address", "server.port");
    if (exchange->is_incoming)
        set_address(attributes, end->remote, "client.address", "client.port");
}
