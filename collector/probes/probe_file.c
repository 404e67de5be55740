#include "collector/probes/probe_file.h"

#include "common/fail.h"
#include "redirection.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static bool write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    return size == 0 || pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static int write_file(const char *name, GBytes *object, const ProbePatch *patches,
                      const ProbeMove *moves, const MemoryMap *map, ProbeOrder *order,
                      GError **error)
{
    if (!memory_map_cover(map, patches, order)) {
        fail(error, "its code is not mapped as the loader maps it");
        return -1;
    }
    size_t size = 0;
    const void *bytes = object ? g_bytes_get_data(object, &size) : NULL;
    const uint64_t patch_bytes = order->patch_count * sizeof *patches;
    const int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && write_at(fd, bytes, size, 0) &&
        write_at(fd, patches, patch_bytes, order->object_bytes) &&
        write_at(fd, moves, order->move_count * sizeof *moves, order->object_bytes + patch_bytes) &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return fd;
    fail(error, "no file can be made for the stubs: %s", g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

static GArray *list_moves(const ProbeObject *object)
{
    GArray *moves = ARRAY_OF(ProbeMove);
    FOR_EACH(const ProbePatch, patch, probe_object_patches(object))
        for (uint64_t pc = patch->address; pc < patch->address + patch->size; pc++) {
            const ProbeMove move = {pc, probe_object_moved_pc(object, pc)};
            if (move.to != move.from)
                g_array_append_val(moves, move);
        }
    return moves;
}

int probe_file_for_object(const char *name, const ProbeObject *object, const MemoryMap *map,
                          ProbeOrder *order, GError **error)
{
    const GArray *patches = probe_object_patches(object);
    g_autoptr(GArray) moves = list_moves(object);
    order->patch_count = patches->len;
    order->move_count = moves->len;
    return write_file(name, probe_object_file(object), (const ProbePatch *)(void *)patches->data,
                      (const ProbeMove *)(void *)moves->data, map, order, error);
}

int probe_file_for_loader(Binary *loader, uint64_t debug_state, uint64_t hook, const MemoryMap *map,
                          ProbeOrder *order, GError **error)
{
    uint8_t head[FUNCTION_HEAD_BYTES];
    ProbePatch patches[LOADER_HOOK_PATCHES];
    if (!image_read(binary_image(loader), debug_state, head, sizeof head) ||
        !machine_redirect_empty_function(head, debug_state + order->bias, hook, patches)) {
        fail(error, "its _dl_debug_state has no room for a jump");
        return -1;
    }
    order->patch_count = G_N_ELEMENTS(patches);
    return write_file("heddle-loader-hook", NULL, patches, NULL, map, order, error);
}
