/* The last resort for a thread that turns out to work for a request with nothing to show how it
 * came by it: a mutex or pipe that it used after a thread that had the request. */
#pragma once

#include "graphsh/requests/stints.h"

typedef struct Contacts Contacts;

Contacts *contacts_new(const Stints *stints, const Channels *channels, const Objects *objects);
void contacts_free(Contacts *contacts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Contacts, contacts_free)

/* An inferred link into `stint` from one of the earlier stints of its request; or NO_LINK, if its
 * own thread was the last known to have that. */
Link contacts_find_origin(Contacts *contacts, const Stint *stint);
