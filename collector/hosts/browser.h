/* Finds advertised daemons, through avahi-browse, in GLib's default main context. Anyone on the
 * network can advertise anything, so what address_from_network() refuses is only counted. */
#pragma once

#include "collector/hosts/address.h"
#include "collector/hosts/advertisement.h"

typedef struct Browser Browser;

typedef struct {
    HostAddress *address;
    GPtrArray *ip_addresses; /* strings; for people, since ssh looks the name up itself */
} AdvertisedHost;

Browser *browser_new(void);
void browser_free(Browser *browser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Browser, browser_free)

/* Begins a search for SERVICE_FREE or SERVICE_ANY, unless one is under way. It takes about a
 * second. */
void browser_search(Browser *browser, const char *service);
bool browser_is_searching(const Browser *browser);

/* Fails if the last search did. */
bool browser_check(const Browser *browser, GError **error);

/* AdvertisedHost: those of all searches so far. New ones come last. */
const GPtrArray *browser_hosts(const Browser *browser);
unsigned browser_malformed_count(const Browser *browser);
