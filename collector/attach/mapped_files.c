#include "collector/attach/mapped_files.h"

#include "collector/capture/mapped_code.h"
#include "collector/os/procfs.h"
#include "common/arrays.h"
#include "common/fail.h"

G_STATIC_ASSERT(sizeof(MappedFilesRequest) <= CALLER_SCRATCH_BYTES);

/* Modules are left out, as they are for a program that was started with the shim: it could not
 * outlive their truncation anyway. The result's paths point into `maps`. */
static GArray *find_files(char *maps)
{
    GArray *files = ARRAY_OF(MappedCode);
    g_autoptr(GHashTable) modules = g_hash_table_new(g_str_hash, g_str_equal);
    for (char *line; (line = strsep(&maps, "\n"));) {
        MappedCode mapped;
        if (!mapped_code_parse(line, &mapped) || !mapped.inode)
            continue;
        g_array_append_val(files, mapped);
        if (mapped.is_executable && !mapped.is_shared)
            g_hash_table_add(modules, (void *)mapped.path);
    }
    guint kept = 0;
    for (guint i = 0; i < files->len; i++) {
        const MappedCode file = g_array_index(files, MappedCode, i);
        if (file.is_shared || !g_hash_table_contains(modules, file.path))
            g_array_index(files, MappedCode, kept++) = file;
    }
    return g_array_set_size(files, kept);
}

bool mapped_files_tell(const Remote *remote, Caller *caller, const Attachment *attachment,
                       GError **error)
{
    g_autofree char *maps = procfs_read("%d/maps", remote->tid);
    if (!maps)
        return fail(error, "its mappings cannot be read");
    g_autoptr(GArray) files = find_files(maps);
    for (guint next = 0; next < files->len;) {
        MappedFilesRequest request = {0};
        for (; request.count < MAPPED_FILES_AT_ONCE && next < files->len; request.count++) {
            const MappedCode *file = &g_array_index(files, MappedCode, next++);
            request.files[request.count].start = file->start;
            request.files[request.count].bytes = file->end - file->start;
        }
        if (!caller_ask(caller, (uint64_t)attachment->note_files, &request, sizeof request, error))
            return false;
    }
    return true;
}
