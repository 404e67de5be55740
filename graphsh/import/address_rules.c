#include "graphsh/import/address_rules.h"

#include "common/fail.h"

#include <arpa/inet.h>
#include <string.h>

/* As a trace spells it, or NULL. `port` may be NULL. */
static char *spell_address(const char *interface, const char *port)
{
    guint64 number = 0;
    if (port && !g_ascii_string_to_unsigned(port, 10, 1, G_MAXUINT16, &number, NULL))
        return NULL;
    struct in6_addr bytes;
    const bool is_six = inet_pton(AF_INET6, interface, &bytes) == 1;
    if (!is_six && inet_pton(AF_INET, interface, &bytes) != 1)
        return NULL;
    char text[INET6_ADDRSTRLEN];
    inet_ntop(is_six ? AF_INET6 : AF_INET, &bytes, text, sizeof text);
    GString *address = g_string_new(NULL);
    g_string_printf(address, is_six ? "[%s]" : "%s", text);
    if (port)
        g_string_append_printf(address, ":%u", (unsigned)number);
    return g_string_free(address, false);
}

/* 10.0.0.1, 10.0.0.1:80, ::1, [::1] or [::1]:80. It changes the text. */
static char *parse_address(char *text, bool *has_port)
{
    char *colon = strrchr(g_strstrip(text), ':');
    const bool is_bracketed = text[0] == '[';
    *has_port = colon && (is_bracketed ? colon[-1] == ']' : colon == strchr(text, ':'));
    if (*has_port)
        *colon = '\0';
    if (is_bracketed && g_str_has_suffix(text, "]")) {
        text[strlen(text) - 1] = '\0';
        text++;
    }
    return spell_address(text, *has_port ? colon + 1 : NULL);
}

static bool add_rule(AddressMap *map, const char *rule, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(rule, "=", 2);
    bool has_port[2] = {0};
    const bool has_both = g_strv_length(sides) == 2;
    g_autofree char *from = has_both ? parse_address(sides[0], &has_port[0]) : NULL;
    g_autofree char *to = has_both ? parse_address(sides[1], &has_port[1]) : NULL;
    if (!from || !to)
        return fail(
            error,
            "'%.80s' is not a rule: give numeric addresses, as in 10.96.0.10:80=10.244.1.5:8080",
            rule);
    if (has_port[0] != has_port[1])
        return fail(error, "'%.80s' needs a port on both sides, or on neither", rule);
    address_map_add(map, from, to);
    return true;
}

/* The value of the first such field for the original direction, and of the second for the reply. */
static const char *find_field(char *const *words, const char *prefix, bool of_reply)
{
    for (int passed = 0; *words; words++)
        if (g_str_has_prefix(*words, prefix) && passed++ == of_reply)
            return *words + strlen(prefix);
    return "";
}

static char *read_endpoint(char *const *words, bool of_source, bool of_reply)
{
    return spell_address(find_field(words, of_source ? "src=" : "dst=", of_reply),
                         find_field(words, of_source ? "sport=" : "dport=", of_reply));
}

/* A line of conntrack -L or -E, or of /proc/net/nf_conntrack. */
static bool add_tracked_connection(AddressMap *map, const char *line, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(line, " \t", -1);
    if (!g_strv_contains((const char *const *)words, "tcp"))
        return true;
    g_autofree char *client = read_endpoint(words, true, false);
    g_autofree char *dialled = read_endpoint(words, false, false);
    g_autofree char *server = read_endpoint(words, true, true);
    g_autofree char *seen_client = read_endpoint(words, false, true);
    if (!client || !dialled || !server || !seen_client)
        return fail(error, "conntrack's line lacks an address or a port");
    address_map_add_connection(map, (Endpoints){client, dialled}, (Endpoints){seen_client, server});
    return true;
}

static bool add_file(AddressMap *map, const char *path, GError **error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, error))
        return false;
    if (strlen(text) != size)
        return fail(error, "%s is not UTF-8 text", path);
    g_auto(GStrv) lines = g_strsplit(
        text + (g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0), "\n", -1);
    for (guint i = 0; lines[i]; i++) {
        lines[i][strcspn(lines[i], "#")] = '\0';
        const char *line = g_strstrip(lines[i]);
        /* conntrack ends with a count of its entries. */
        if (*line == '\0' || g_str_has_prefix(line, "conntrack v") ||
            (strstr(line, "src=") ? add_tracked_connection : add_rule)(map, line, error))
            continue;
        g_prefix_error(error, "%s:%u: ", path, i + 1);
        return false;
    }
    return true;
}

bool address_rules_add(AddressMap *map, const char *value, GError **error)
{
    const bool is_rule = strchr(value, '=') && !g_file_test(value, G_FILE_TEST_EXISTS);
    if ((is_rule ? add_rule : add_file)(map, value, error))
        return true;
    g_prefix_error(error, "--address-map: ");
    return false;
}
