#include "collector/os/loader_lists.h"

#include "common/arrays.h"
#include "preload/probe_orders.h"

#include <link.h>
#include <unistd.h>

/* A bound for a list that may be corrupt. */
enum { MAX_LINKS = 1 << 16 };

GArray *loader_lists_read(int memory, uint64_t address)
{
    g_autoptr(GArray) entries = ARRAY_OF(uint64_t);
    for (uint32_t space = 0; address && space < MAX_LINK_NAMESPACES; space++) {
        struct r_debug_extended list = {0};
        if (pread(memory, &list, sizeof list, (off_t)address) > 0 &&
            list.base.r_state != RT_CONSISTENT)
            return NULL;
        struct link_map link = {.l_next = list.base.r_map};
        while (entries->len < MAX_LINKS && link.l_next &&
               pread(memory, &link, sizeof link, (off_t)link.l_next) == sizeof link)
            g_array_append_val(entries, ((uint64_t){link.l_addr | space}));
        address = list.base.r_version >= 2 ? (uint64_t)list.r_next : 0;
    }
    return g_steal_pointer(&entries);
}
