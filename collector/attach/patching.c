#include "collector/attach/patching.h"

#include "collector/attach/remote_call.h"
#include "collector/attach/resume_points.h"
#include "collector/attach/safety.h"
#include "collector/os/loader_lists.h"
#include "common/arrays.h"
#include "common/order.h"
#include "instructions.h"
#include "redirection.h"

#include <unistd.h>

G_STATIC_ASSERT(sizeof(MapRequest) <= CALLER_SCRATCH_BYTES);

enum { MAX_TRIES = 100, PAUSE_US = 2000, MAX_JUMPS_TO_STUB = 2 };
/* Bounds for records that may be corrupt. */
enum { MAX_RECORDS = 1 << 16, MAX_PATCHES = 1 << 24 };

typedef struct {
    uint64_t address; /* of the record itself */
    MappedProbes probes;
} RemoteRecord;

void patching_pause(Seized *seized)
{
    seized_resume_others(seized, NULL);
    seized_await(seized, NULL, g_get_monotonic_time() + PAUSE_US);
}

/* Empty unless all can be read. */
static GArray *read_array(int fd, uint64_t offset, uint64_t count, guint element_size)
{
    GArray *array = g_array_new(false, false, element_size);
    g_array_set_size(array, count <= MAX_PATCHES ? (guint)count : 0);
    const size_t bytes = (size_t)array->len * element_size;
    if (pread(fd, array->data, bytes, (off_t)offset) != (ssize_t)bytes)
        g_array_set_size(array, 0);
    return array;
}

static GArray *read_records(const Remote *remote, const Attachment *attachment)
{
    GArray *records = ARRAY_OF(RemoteRecord);
    RemoteRecord record = {
        .address = remote_word(remote, (uint64_t)attachment->probes + offsetof(ProbeState, first))};
    for (; record.address && records->len < MAX_RECORDS &&
           remote_read(remote, record.address, &record.probes, sizeof record.probes);
         record.address = (uint64_t)record.probes.next)
        g_array_append_val(records, record);
    return records;
}

bool patching_has_stubs(const Remote *remote, const Attachment *attachment)
{
    g_autoptr(GArray) records = read_records(remote, attachment);
    FOR_EACH(const RemoteRecord, record, records)
        if (record->probes.order.object_bytes)
            return true;
    return false;
}

static void mark_record(const Remote *remote, uint64_t record, bool may_be_patched)
{
    remote_write(remote, record + offsetof(MappedProbes, may_be_patched), &may_be_patched,
                 sizeof may_be_patched);
}

static bool is_shim_patching(const Remote *remote, const Attachment *attachment)
{
    bool is_changing = false;
    remote_read(remote, (uint64_t)attachment->is_changing_probes, &is_changing, sizeof is_changing);
    return is_changing;
}

static const ProbePatch *find_patch(const GArray *patches, uint64_t address)
{
    const ProbePatch *all = (const ProbePatch *)(void *)patches->data;
    const guint index = BISECT(i, 0, patches->len, all[i].address + all[i].size <= address);
    return index < patches->len && all[index].address <= address ? &all[index] : NULL;
}

static uint64_t find_move(const GArray *moves, uint64_t pc)
{
    const ProbeMove *all = (const ProbeMove *)(void *)moves->data;
    const guint index = BISECT(i, 0, moves->len, all[i].from < pc);
    return index < moves->len && all[index].from == pc ? all[index].to : 0;
}

static bool memory_holds(const Remote *remote, const ProbePatch *patch, const uint8_t *bytes)
{
    uint8_t present[MAX_PATCH_BYTES];
    return patch->size <= sizeof present &&
           remote_read(remote, patch->address, present, patch->size) &&
           memcmp(present, bytes, patch->size) == 0;
}

/* Stubs of another layout would jump back into the middle of the new patches. */
static bool is_in_other_stubs(const GArray *records, const ProbeOrder *order, uint64_t pc)
{
    FOR_EACH(const RemoteRecord, record, records) {
        const ProbeOrder *other = &record->probes.order;
        if (order->object_bytes && other->bias == order->bias && other->address != order->address &&
            pc - other->address < other->object_bytes)
            return true;
    }
    return false;
}

static bool can_move(const ResumePoint *point)
{
    return !point->is_return_address && !point->is_in_system_call;
}

/* Sets where each point must go once the patches are in. False if one can go nowhere. */
static bool plan_moves(GArray *points, const GArray *patches, const GArray *moves,
                       const GArray *records, const ProbeOrder *order)
{
    FOR_EACH(ResumePoint, point, points) {
        const ProbePatch *patch = find_patch(patches, point->pc);
        if (is_in_other_stubs(records, order, point->pc) ||
            (point->is_in_system_call && find_patch(patches, point->pc - 1)))
            return false;
        if (!patch || (patch->address == point->pc && !can_move(point)))
            continue;
        point->moved_pc = can_move(point) ? find_move(moves, point->pc) : 0;
        if (!point->moved_pc && patch->address != point->pc)
            return false;
    }
    return true;
}

static ProbeResult map_in_process(Seized *seized, SeizedThread *thread,
                                  const Attachment *attachment, MapRequest *request, int file)
{
    g_autoptr(Caller) caller = caller_begin(seized, thread, NULL);
    const int number = caller ? caller_give_descriptor(caller, file, NULL) : -1;
    if (number < 0)
        return PROBES_FAILED;
    request->file = number;
    const bool asked =
        caller_ask(caller, (uint64_t)attachment->map_probes, request, sizeof *request, NULL);
    caller_close_descriptor(caller, number);
    return asked ? request->result : PROBES_FAILED;
}

static bool write_patches(const Remote *remote, const GArray *patches, bool goes_first)
{
    FOR_EACH(const ProbePatch, patch, patches)
        if (patch->goes_first == goes_first &&
            !remote_write(remote, patch->address, patch->patched, patch->size))
            return false;
    return true;
}

/* The shim takes the modules beyond these counts for new, and so for unused by any thread. */
static bool count_modules(const Remote *remote, const Attachment *attachment)
{
    g_autoptr(GArray) entries =
        loader_lists_read(remote->memory, (uint64_t)attachment->loader_lists);
    uint32_t counts[MAX_LINK_NAMESPACES] = {0};
    if (entries)
        FOR_EACH(const uint64_t, entry, entries)
            counts[*entry % MAX_LINK_NAMESPACES]++;
    return entries &&
           remote_write(remote, (uint64_t)attachment->probes + offsetof(ProbeState, module_counts),
                        counts, sizeof counts);
}

static ProbeResult try_to_patch(Seized *seized, Walker *walker, const Attachment *attachment,
                                const MapRequest *request, const GArray *patches,
                                const GArray *moves)
{
    const Remote *remote = seized->remote;
    g_autoptr(GArray) points = resume_points_find(seized, walker);
    g_autoptr(GArray) records = read_records(remote, attachment);
    if (is_shim_patching(remote, attachment) ||
        !plan_moves(points, patches, moves, records, &request->order) ||
        (!request->order.object_bytes && !count_modules(remote, attachment)))
        return PROBES_CODE_IN_USE;
    FOR_EACH(const ProbePatch, patch, patches)
        if (!memory_holds(remote, patch, patch->original))
            return PROBES_CODE_DIFFERS;
    mark_record(remote, (uint64_t)request->mapped, true);
    return resume_points_move(points, remote) && write_patches(remote, patches, true) &&
                   write_patches(remote, patches, false)
               ? PROBES_DONE
               : PROBES_FAILED;
}

ProbeResult patching_put_in(Seized *seized, Walker *walker, const Attachment *attachment,
                            const ProbeOrder *order, int file)
{
    g_autoptr(GArray) patches =
        read_array(file, order->object_bytes, order->patch_count, sizeof(ProbePatch));
    g_autoptr(GArray) moves =
        read_array(file, order->object_bytes + order->patch_count * sizeof(ProbePatch),
                   order->move_count, sizeof(ProbeMove));
    MapRequest request = {.order = *order};
    ProbeResult result = PROBES_CODE_IN_USE;
    for (int tries = 0; result == PROBES_CODE_IN_USE && tries < MAX_TRIES; tries++) {
        if (tries > 0)
            patching_pause(seized);
        SeizedThread *thread = safety_reach(seized, walker, SAFE_TO_PATCH, NULL);
        if (!thread)
            break;
        if (is_shim_patching(seized->remote, attachment))
            continue;
        result = request.mapped ? PROBES_DONE
                                : map_in_process(seized, thread, attachment, &request, file);
        if (result == PROBES_DONE)
            result = try_to_patch(seized, walker, attachment, &request, patches, moves);
    }
    return result;
}

/* Within patched bytes a thread stands at a jump, which is made for it. That may lead to another.
 */
static bool plan_leaving(ResumePoint *point, const GArray *patches, const Remote *remote)
{
    uint64_t pc = point->pc;
    for (int jumps = 0; jumps <= MAX_JUMPS_TO_STUB && can_move(point); jumps++) {
        const ProbePatch *patch = find_patch(patches, pc);
        uint8_t bytes[INSTRUCTION_BYTES] = {0};
        if (!patch || !memory_holds(remote, patch, patch->patched))
            return true;
        remote_read(remote, pc, bytes, sizeof bytes);
        if (!machine_jump_target(bytes, sizeof bytes, pc, &point->moved_pc))
            return pc == patch->address;
        pc = point->moved_pc;
    }
    return !can_move(point);
}

/* Backwards, as the first of adjoining patches has the jump over the others. */
static void restore(const Remote *remote, const GArray *patches, bool goes_first)
{
    for (guint i = patches->len; i-- > 0;) {
        const ProbePatch *patch = &g_array_index(patches, ProbePatch, i);
        if (patch->goes_first == goes_first && memory_holds(remote, patch, patch->patched))
            remote_write(remote, patch->address, patch->original, patch->size);
    }
}

bool patching_take_out(Seized *seized, Walker *walker, const Attachment *attachment)
{
    const Remote *remote = seized->remote;
    g_autoptr(GArray) records = read_records(remote, attachment);
    if (is_shim_patching(remote, attachment))
        return false;
    g_autoptr(GArray) points =
        records->len ? resume_points_find(seized, walker) : ARRAY_OF(ResumePoint);
    g_autoptr(GPtrArray) patches = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    FOR_EACH(const RemoteRecord, record, records) {
        const MappedProbes *probes = &record->probes;
        GArray *own =
            read_array(remote->memory, (uint64_t)probes->patches,
                       probes->may_be_patched ? probes->order.patch_count : 0, sizeof(ProbePatch));
        g_ptr_array_add(patches, own);
        FOR_EACH(ResumePoint, point, points)
            if (!plan_leaving(point, own, remote))
                return false;
    }
    if (!resume_points_move(points, remote))
        return false;
    for (guint i = 0; i < records->len; i++) {
        restore(remote, patches->pdata[i], false);
        restore(remote, patches->pdata[i], true);
        mark_record(remote, g_array_index(records, RemoteRecord, i).address, false);
    }
    return true;
}
