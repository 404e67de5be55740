#include "trace/loader.h"

bool loader_refuse(Loader *loader, const char *why)
{
    loader->refusal = why;
    return false;
}

bool loader_spend(Loader *loader, uint64_t bytes)
{
    if (bytes > loader->allowance)
        return loader_refuse(loader,
                             "it unpacks to over 1,024 times its size, as no recording does");
    loader->allowance -= bytes;
    return true;
}

bool loader_append(Loader *loader, GArray *array, const void *element)
{
    /* GLib would abort the program rather than let an array outgrow 32 bits. */
    uint64_t size = g_array_get_element_size(array);
    if (array->len * size >= MAX_IDS)
        return loader_refuse(loader, "one of its tables is over the limit of 2 GiB");
    if (!loader_spend(loader, 2 * size))
        return false;
    g_array_append_vals(array, element, 1);
    return true;
}
