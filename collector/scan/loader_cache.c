#include "collector/scan/loader_cache.h"

#include <string.h>

#define CACHE_MAGIC "glibc-ld.so.cache1.1"

typedef struct {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t count, unused[6];
} CacheHeader;

typedef struct {
    uint32_t flags, soname, path, unused; /* strings are offsets from the header */
    uint64_t capabilities;
} CacheEntry;

GBytes *loader_cache_read(const char *root)
{
    g_autofree char *path = g_strconcat(root, "/etc/ld.so.cache", NULL);
    g_autofree char *file = NULL;
    gsize size = 0;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
        !g_file_get_contents(path, &file, &size, NULL))
        return g_bytes_new(NULL, 0);
    /* Before glibc 2.32, a table in an older format comes first. The copy ends with a NUL. */
    const char *header = memmem(file, size, CACHE_MAGIC, strlen(CACHE_MAGIC));
    return g_bytes_new(header, header ? (gsize)(file + size + 1 - header) : 0);
}

const char *loader_cache_find(GBytes *cache, const char *soname, uint32_t *next)
{
    gsize size = 0;
    const char *bytes = g_bytes_get_data(cache, &size);
    if (size < sizeof(CacheHeader))
        return NULL;
    const CacheHeader *header = (const void *)bytes;
    const CacheEntry *entries = (const void *)(header + 1);
    while (*next < MIN(header->count, (size - sizeof *header) / sizeof *entries)) {
        const CacheEntry *entry = &entries[(*next)++];
        if (!entry->capabilities && entry->soname < size && entry->path < size &&
            g_str_equal(bytes + entry->soname, soname))
            return bytes + entry->path;
    }
    return NULL;
}
