#include "collector/hosts/address.h"

#include "collector/hosts/protocol.h"
#include "common/fail.h"

#define LETTERS_AND_DIGITS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS

enum { MAX_NAME_BYTES = 253, MAX_SOCKET_BYTES = 107 };

HostAddress *address_copy(const HostAddress *address)
{
    HostAddress *copy = g_new(HostAddress, 1);
    *copy =
        (HostAddress){g_strdup(address->name), g_strdup(address->socket), address->is_advertised};
    return copy;
}

void address_free(HostAddress *address)
{
    g_free(address->name);
    g_free(address->socket);
    g_free(address);
}

static bool has_only(const char *text, const char *allowed, size_t max_bytes)
{
    return strlen(text) <= max_bytes && text[strspn(text, allowed)] == '\0';
}

static bool begins_like_socket(const char *text)
{
    return *text == '/' || *text == '@';
}

bool address_is_plain_socket(const char *socket)
{
    return begins_like_socket(socket) &&
           has_only(socket, LETTERS_AND_DIGITS "/@._+-", MAX_SOCKET_BYTES);
}

HostAddress *address_from_network(const char *name, const char *socket)
{
    if (!g_ascii_isalnum(*name) || !has_only(name, LETTERS_AND_DIGITS "._-", MAX_NAME_BYTES) ||
        !g_str_has_suffix(name, ".local") || !address_is_plain_socket(socket))
        return NULL;
    return address_copy(&(HostAddress){(char *)name, (char *)socket, true});
}

/* An IPv6 address has colons too, but none that a socket follows. */
static const char *find_separator(const char *text)
{
    const char *colon = strchr(text, ':');
    while (colon && !begins_like_socket(colon + 1))
        colon = strchr(colon + 1, ':');
    return colon;
}

HostAddress *address_parse(const char *text, GError **error)
{
    const char *separator = find_separator(text);
    g_autofree char *name =
        separator ? g_strndup(text, (size_t)(separator - text)) : g_strdup(text);
    const char *socket = separator ? separator + 1 : DEFAULT_DAEMON_SOCKET;
    const char *colon = strchr(name, ':');
    if (!*name || *name == '-' || !has_only(name, LETTERS_AND_DIGITS "._-@:%+", MAX_NAME_BYTES))
        fail(error, "'%s' is not a host name; give --host NAME[:SOCKET] for each", text);
    else if (strstr(text, "://") || (colon && colon == strrchr(name, ':')))
        fail(error,
             "in '%s', the socket's absolute path must follow the colon; a port belongs in your "
             "ssh configuration",
             text);
    else if (strlen(socket) > MAX_SOCKET_BYTES || !g_utf8_validate(socket, -1, NULL))
        fail(error, "a socket's path must be UTF-8 of at most %d bytes, and '%s' is not",
             MAX_SOCKET_BYTES, socket);
    else
        return address_copy(&(HostAddress){name, (char *)socket, false});
    return NULL;
}

char *address_format(const HostAddress *address)
{
    return g_str_equal(address->socket, DEFAULT_DAEMON_SOCKET)
               ? g_strdup(address->name)
               : g_strconcat(address->name, ":", address->socket, NULL);
}
