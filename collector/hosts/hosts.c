/* `heddle hosts`. */
#include "collector/hosts/browser.h"
#include "collector/hosts/commands.h"
#include "collector/os/say.h"
#include "common/fail.h"

#include <jansson.h>
#include <signal.h>
#include <stdio.h>

static int compare_hosts(const void *a, const void *b)
{
    const HostAddress *first = (*(AdvertisedHost *const *)a)->address;
    const HostAddress *second = (*(AdvertisedHost *const *)b)->address;
    return strverscmp(first->name, second->name) ?: strcmp(first->socket, second->socket);
}

static void print_json(const GPtrArray *hosts)
{
    json_auto_t *list = json_array();
    for (guint i = 0; i < hosts->len; i++) {
        const AdvertisedHost *host = hosts->pdata[i];
        json_t *ips = json_array();
        for (guint ip = 0; ip < host->ip_addresses->len; ip++)
            json_array_append_new(ips, json_string(host->ip_addresses->pdata[ip]));
        json_array_append_new(list, json_pack("{ss ss so}", "host", host->address->name, "socket",
                                              host->address->socket, "addresses", ips));
    }
    json_dumpf(list, stdout, JSON_COMPACT);
    putchar('\n');
}

/* The first word of each line is what --host takes. */
static void print_text(const GPtrArray *hosts)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    int width = 0;
    for (guint i = 0; i < hosts->len; i++) {
        g_ptr_array_add(names, address_format(((AdvertisedHost *)hosts->pdata[i])->address));
        width = MAX(width, (int)strlen(names->pdata[i]));
    }
    for (guint i = 0; i < hosts->len; i++) {
        const GPtrArray *ips = ((AdvertisedHost *)hosts->pdata[i])->ip_addresses;
        printf("%-*s", width, (char *)names->pdata[i]);
        for (guint ip = 0; ip < ips->len; ip++)
            printf("  %s", (char *)ips->pdata[ip]);
        putchar('\n');
    }
    if (hosts->len == 0)
        say("no free host is advertised; to advertise one, run heddle daemon --advertise on it");
}

bool hosts_main(int argc, char **argv, GError **error)
{
    gboolean as_json = false;
    const GOptionEntry entries[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "print the list as JSON", NULL}, {0}};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_set_prgname("heddle hosts");
    g_option_context_set_summary(context,
                                 "Lists the free daemons that advertise on the local network.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (argc > 1)
        return fail(error, "hosts takes no operands; see heddle hosts --help");

    signal(SIGCHLD, SIG_DFL); /* if it is ignored, avahi-browse leaves no exit status */
    g_autoptr(Browser) browser = browser_new();
    browser_search(browser, SERVICE_FREE);
    while (browser_is_searching(browser))
        g_main_context_iteration(NULL, true);
    if (!browser_check(browser, error))
        return false;
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    g_ptr_array_extend(hosts, (GPtrArray *)browser_hosts(browser), NULL, NULL);
    g_ptr_array_sort(hosts, compare_hosts);
    (as_json ? print_json : print_text)(hosts);
    if (browser_malformed_count(browser))
        say("malformed advertisements ignored: %u", browser_malformed_count(browser));
    return true;
}
