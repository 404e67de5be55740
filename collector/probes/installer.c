#include "collector/probes/installer.h"

#include "collector/capture/libc_symbols.h"
#include "collector/capture/probe_table.h"
#include "collector/os/message.h"
#include "collector/os/procfs.h"
#include "collector/probes/probe_file.h"
#include "common/fail.h"

#include <unistd.h>

/* Another thread may map something between the search for room and its use. The kernel fills a gap
 * from its top, so each further try leaves more of the top free. */
enum { MAX_PLACEMENTS = 8, PLACEMENT_MARGIN = 256 << 10 };

ProbeResult installer_send(Installer *installer, const ProbeOrder *order, int file)
{
    uint32_t result = PROBES_FAILED;
    if (installer->socket < 0 || !message_send(installer->socket, order, sizeof *order, file) ||
        !installer->await(installer->context, installer->socket) ||
        recv(installer->socket, &result, sizeof result, MSG_DONTWAIT) != sizeof result)
        installer->socket = -1;
    installer->forbids_code |= result == PROBES_FORBIDDEN;
    return result < PROBE_RESULT_COUNT ? result : PROBES_FAILED;
}

GArray *installer_mapped_modules(const Installer *installer, bool rereads)
{
    const pid_t tid = rereads ? procfs_living_thread(installer->pid) : 0;
    RECORDING_LOCKED(installer->tasks->recording);
    const Tracee *tracee = task_table_find(installer->tasks, installer->pid);
    if (!tracee)
        return ARRAY_OF(Location);
    return rereads ? address_space_modules(tracee->space, tid)
                   : address_space_known_modules(tracee->space);
}

static bool check(ProbeResult result, GError **error)
{
    static const char *const reasons[PROBE_RESULT_COUNT] = {
        [PROBES_FAILED] = "the process did not map the stubs",
        [PROBES_ADDRESS_TAKEN] = "there is no room for stubs near it",
        [PROBES_FORBIDDEN] = "the process forbids new executable memory",
        [PROBES_CODE_DIFFERS] = "its code in memory differs from its file",
        [PROBES_CODE_IN_USE] = "a thread stayed in code that was to be moved",
    };
    return result == PROBES_DONE || fail(error, "%s", reasons[result]);
}

static char *name_layout(const char *layout)
{
    return g_strconcat(STUBS_NAME ".", layout, ".", NULL);
}

bool installer_has_layout(const Installer *installer, const char *layout)
{
    g_autoptr(MemoryMap) map = memory_map_read(installer->pid);
    g_autofree char *prefix = name_layout(layout);
    return memory_map_find_stubs(map, prefix) != 0;
}

static Extent extent_of(const ListedModule *listed)
{
    Extent own;
    module_extent(listed->module->module, false, &own.start, &own.end);
    return (Extent){own.start + listed->bias, own.end + listed->bias};
}

/* Stubs of the same layout are used again, so neither attaches nor reloads pile them up. A former
 * collector's are replaced in place, as they differ only in the numbers that they pass. */
static bool try_place(Installer *installer, const ListedModule *listed, const char *layout,
                      const ProbePlan *plan, uint64_t margin, ProbeResult *result, GError **error)
{
    const uint64_t tag = probe_table_tag(code_probes(installer->tasks->code));
    g_autoptr(MemoryMap) map = memory_map_read(installer->pid);
    g_autofree char *prefix = name_layout(layout);
    g_autofree char *name = g_strdup_printf("%s%lx.%d", prefix, tag, getpid());
    ProbeOrder order = {memory_map_find_stubs(map, name) ? PROBE_ORDER_PATCH_AGAIN
                                                         : PROBE_ORDER_PATCH,
                        .bias = listed->bias, .object_bytes = probe_plan_object_size(plan)};
    order.address =
        memory_map_find_stubs(map, prefix)
            ?: memory_map_find_room(map, extent_of(listed), order.object_bytes + margin);
    if (!order.address)
        return check(PROBES_ADDRESS_TAKEN, error);
    const ProbePlacement placement = {.bias = listed->bias,
                                      .address = order.address,
                                      .routine = installer->question->routine,
                                      .tag = tag};
    g_autoptr(ProbeObject) object = probe_object_new(plan, placement, error);
    const int file = object ? probe_file_for_object(name, object, map, &order, error) : -1;
    if (file < 0)
        return false;
    *result = installer_send(installer, &order, file);
    /* The object's unwind data is found through this descriptor. */
    g_array_unref(installer_mapped_modules(installer, true));
    close(file);
    return true;
}

bool installer_put_probes(Installer *installer, const ListedModule *listed, const char *layout,
                          const ProbePlan *plan, GError **error)
{
    ProbeResult result = installer->forbids_code ? PROBES_FORBIDDEN : PROBES_ADDRESS_TAKEN;
    for (int tries = 0; result == PROBES_ADDRESS_TAKEN && tries < MAX_PLACEMENTS; tries++)
        if (!try_place(installer, listed, layout, plan, (uint64_t)tries * PLACEMENT_MARGIN, &result,
                       error))
            return false;
    return check(result, error);
}

bool installer_hook_loader(Installer *installer, const ListedModule *listed, Binary *loader,
                           GError **error)
{
    if (installer->forbids_code)
        return check(PROBES_FORBIDDEN, error);
    LibcSymbols *symbols = libc_symbols_find(listed->module->module);
    const uint64_t debug_state = symbols->loader_hook;
    libc_symbols_free(symbols);
    g_autoptr(MemoryMap) map = memory_map_read(installer->pid);
    ProbeOrder order = {PROBE_ORDER_PATCH, .bias = listed->bias};
    const int file = probe_file_for_loader(loader, debug_state, installer->question->loader_hook,
                                           map, &order, error);
    if (file < 0)
        return false;
    const ProbeResult result = installer_send(installer, &order, file);
    close(file);
    return check(result, error);
}
