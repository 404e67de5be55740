/* Reads back what `locks` wrote, as text or as JSON. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/model/context.h"

/* By ObjectId: the locks of all the tables in the file. */
Bitset *lock_list_read(Context *context, const char *path, GError **error);
