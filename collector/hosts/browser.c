#include "collector/hosts/browser.h"

#include "collector/hosts/child.h"
#include "common/fail.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Avahi gives up on resolving a service after 5 s, but avahi-browse 0.8 can wait for ever for one
 * that was withdrawn meanwhile. */
enum { SEARCH_LIMIT_S = 8, MAX_HOSTS = 1 << 14, MAX_IP_ADDRESSES = 8 };

/* The fields of a resolved service in the output of avahi-browse --parsable. */
enum { FIELD_EVENT, FIELD_SERVICE = 3, FIELD_HOST = 6, FIELD_IP, FIELD_TXT = 9, FIELD_COUNT };

struct Browser {
    Child *child; /* NULL between searches */
    int output;
    guint limit_source;
    char *failure;
    GPtrArray *hosts;
    GHashTable *by_address;
    GHashTable *malformed; /* the names of those services, in the last search */
};

static void free_host(void *data)
{
    AdvertisedHost *host = data;
    address_free(host->address);
    g_ptr_array_unref(host->ip_addresses);
    g_free(host);
}

static char *socket_in(const char *txt)
{
    const char *key = strstr(txt, "\"" SOCKET_KEY);
    const char *value = key ? key + strlen("\"" SOCKET_KEY) : "";
    return g_strndup(value, strcspn(value, "\""));
}

static void add_host(Browser *browser, const HostAddress *address, const char *ip)
{
    g_autofree char *key = address_format(address);
    AdvertisedHost *host = g_hash_table_lookup(browser->by_address, key);
    if (!host && browser->hosts->len == MAX_HOSTS)
        return;
    if (!host) {
        host = g_new(AdvertisedHost, 1);
        *host = (AdvertisedHost){address_copy(address), g_ptr_array_new_with_free_func(g_free)};
        g_hash_table_insert(browser->by_address, g_steal_pointer(&key), host);
        g_ptr_array_add(browser->hosts, host);
    }
    if (host->ip_addresses->len < MAX_IP_ADDRESSES && g_hostname_is_ip_address(ip) &&
        !g_ptr_array_find_with_equal_func(host->ip_addresses, ip, g_str_equal, NULL))
        g_ptr_array_add(host->ip_addresses, g_strdup(ip));
}

static void take_line(Browser *browser, const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, ";", FIELD_COUNT);
    if (g_strv_length(fields) < FIELD_COUNT || !g_str_equal(fields[FIELD_EVENT], "="))
        return;
    g_autofree char *socket = socket_in(fields[FIELD_TXT]);
    g_autoptr(HostAddress) address = address_from_network(fields[FIELD_HOST], socket);
    if (address)
        add_host(browser, address, fields[FIELD_IP]);
    else
        g_hash_table_add(browser->malformed, g_strdup(fields[FIELD_SERVICE]));
}

static void read_output(Browser *browser)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(browser->output, false, NULL);
    if (!file || g_mapped_file_get_length(file) == 0)
        return;
    g_autofree char *text =
        g_strndup(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    /* A last line without its newline may have been cut short. */
    for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        take_line(browser, line);
    }
}

static void end_search(Browser *browser)
{
    g_clear_pointer(&browser->child, child_free);
    g_clear_handle_id(&browser->limit_source, g_source_remove);
    if (browser->output >= 0) {
        read_output(browser);
        close(browser->output);
    }
    browser->output = -1;
}

static void take_end(void *context, bool succeeded, const char *complaint)
{
    Browser *browser = context;
    browser->failure = succeeded ? NULL : g_strdup(complaint);
    end_search(browser);
}

static gboolean take_limit(void *browser)
{
    end_search(browser);
    return G_SOURCE_REMOVE;
}

void browser_search(Browser *browser, const char *service)
{
    const char *command[] = {"avahi-browse",   "--parsable",     "--resolve", "--terminate",
                             "--no-db-lookup", "--domain=local", service,     NULL};
    if (browser->child)
        return;
    g_clear_pointer(&browser->failure, g_free);
    g_hash_table_remove_all(browser->malformed);
    g_autoptr(GError) error = NULL;
    browser->output = memfd_create("avahi-browse", MFD_CLOEXEC);
    if (browser->output >= 0)
        browser->child = child_start(command, browser->output, take_end, browser, &error);
    if (browser->child)
        browser->limit_source = g_timeout_add_seconds(SEARCH_LIMIT_S, take_limit, browser);
    else
        take_end(browser, false, error ? error->message : g_strerror(errno));
}

bool browser_is_searching(const Browser *browser)
{
    return browser->child != NULL;
}

bool browser_check(const Browser *browser, GError **error)
{
    return !browser->failure ||
           fail(error,
                "cannot look for hosts: %s; that needs avahi-daemon and avahi-utils, but "
                "heddle gather --host NAME does not",
                browser->failure);
}

const GPtrArray *browser_hosts(const Browser *browser)
{
    return browser->hosts;
}

unsigned browser_malformed_count(const Browser *browser)
{
    return g_hash_table_size(browser->malformed);
}

Browser *browser_new(void)
{
    Browser *browser = g_new(Browser, 1);
    *browser = (Browser){.output = -1,
                         .hosts = g_ptr_array_new_with_free_func(free_host),
                         .by_address = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .malformed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return browser;
}

void browser_free(Browser *browser)
{
    end_search(browser);
    g_free(browser->failure);
    g_hash_table_unref(browser->malformed);
    g_hash_table_unref(browser->by_address);
    g_ptr_array_unref(browser->hosts);
    g_free(browser);
}
