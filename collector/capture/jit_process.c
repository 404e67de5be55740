#include "collector/capture/jit_process.h"

#include "collector/os/procfs.h"
#include "collector/runtimes/generated_names.h"
#include "collector/runtimes/listed_code.h"
#include "common/arrays.h"
#include "patched_code.h"

enum { COPIED_BYTES = 64 };

/* How long before the collector reads a call or a sample it may have happened. */
#define LONGEST_DELAY_NS (200 * NS_PER_MS)

typedef struct {
    JitAddress *address;
    SiteId site; /* NO_ID once its trace has ended */
    uint64_t start_ns, last_use_ns;
    bool is_used; /* since the last review */
    char *name;   /* as it is listed, or NULL */
    /* The JVM's list says nothing of the past. A copy of the code shows whether that has changed.
     */
    bool has_copy, has_changed;
    uint8_t copy[COPIED_BYTES];
} Tenancy;

struct JitAddress {
    JitProcess *process;
    uint64_t pc;
    bool interrupted;
    Tenancy *tenancy; /* the present one, or NULL */
};

struct JitProcess {
    Recording *recording;
    RuntimeSites *sites;
    pid_t pid;
    Runtime runtime;
    bool has_dump, has_names;
    ListedCode *listed;   /* the reviewer's */
    GPtrArray *addresses; /* JitAddress */
    GPtrArray *tenancies; /* those that a review may still change. Only the reviewer frees them. */
};

static void free_tenancy(void *data)
{
    g_free(((Tenancy *)data)->name);
    g_free(data);
}

JitProcess *jit_process_new(Recording *recording, RuntimeSites *sites, pid_t pid, Runtime runtime,
                            int dump)
{
    const JitProcess process = {recording,
                                sites,
                                pid,
                                runtime,
                                .has_dump = dump >= 0,
                                .listed = listed_code_new(pid, runtime, dump),
                                .addresses = g_ptr_array_new_with_free_func(g_free),
                                .tenancies = g_ptr_array_new_with_free_func(free_tenancy)};
    return g_memdup2(&process, sizeof process);
}

void jit_process_free(JitProcess *process)
{
    listed_code_free(process->listed);
    g_ptr_array_unref(process->addresses);
    g_ptr_array_unref(process->tenancies);
    g_free(process);
}

JitAddress *jit_process_address(JitProcess *process, uint64_t pc, bool interrupted)
{
    JitAddress *address = g_new(JitAddress, 1);
    *address = (JitAddress){process, pc, interrupted, NULL};
    g_ptr_array_add(process->addresses, address);
    return address;
}

static bool copy_code(const JitAddress *address, void *copy)
{
    return procfs_read_memory(address->process->pid, address->pc, copy, COPIED_BYTES) ==
           COPIED_BYTES;
}

SiteId jit_address_use(JitAddress *address)
{
    JitProcess *process = address->process;
    if (!address->tenancy) {
        g_autoptr(RuntimeFrame) unnamed = generated_name(process->runtime, NULL);
        Tenancy *tenancy = address->tenancy = g_new(Tenancy, 1);
        *tenancy = (Tenancy){address, runtime_sites_add(process->sites, unnamed),
                             .start_ns = clock_system_ns(CLOCK_MONOTONIC)};
        tenancy->has_copy = process->runtime == RUNTIME_JVM && !process->has_dump &&
                            copy_code(address, tenancy->copy);
        g_ptr_array_add(process->tenancies, tenancy);
    }
    address->tenancy->is_used = true;
    return address->tenancy->site;
}

void jit_process_restart(JitProcess *process)
{
    process->has_names = false;
    for (guint i = 0; i < process->tenancies->len; i++) {
        Tenancy *tenancy = process->tenancies->pdata[i];
        tenancy->site = NO_ID;
        tenancy->address->tenancy = NULL;
    }
}

static CodeVerdict judge(const JitProcess *process, const Tenancy *tenancy)
{
    const uint64_t address = tenancy->address->pc - !tenancy->address->interrupted;
    if (process->runtime == RUNTIME_V8 || process->has_dump)
        return listed_code_judge(process->listed, address, tenancy->start_ns - LONGEST_DELAY_NS,
                                 tenancy->last_use_ns);
    if (tenancy->has_changed)
        return (CodeVerdict){tenancy->is_used ? NULL : tenancy->name, true};
    if (tenancy->name || !tenancy->has_copy ||
        listed_code_snapshot_ns(process->listed) < tenancy->start_ns)
        return (CodeVerdict){tenancy->name, false};
    return listed_code_judge(process->listed, address, 0, 0);
}

/* Returns whether it is to be reviewed again. */
static bool review(JitProcess *process, Tenancy *tenancy, uint64_t now_ns)
{
    if (tenancy->is_used)
        tenancy->last_use_ns = now_ns;
    const CodeVerdict verdict = judge(process, tenancy);
    tenancy->is_used = false;
    if (g_strcmp0(verdict.name, tenancy->name) != 0) {
        g_autoptr(RuntimeFrame) frame = generated_name(process->runtime, verdict.name);
        runtime_sites_name(process->sites, tenancy->site, frame);
        g_free(tenancy->name);
        tenancy->name = g_strdup(verdict.name);
        process->has_names = true;
    }
    if (verdict.is_superseded && tenancy->address->tenancy == tenancy)
        tenancy->address->tenancy = NULL;
    return !verdict.is_superseded;
}

static GPtrArray *list_tenancies(JitProcess *process)
{
    RECORDING_LOCKED(process->recording);
    GPtrArray *tenancies = g_ptr_array_copy(process->tenancies, NULL, NULL);
    g_ptr_array_set_free_func(tenancies, NULL);
    return tenancies;
}

/* The code of a process that has gone counts as it was last seen. */
static void compare_copies(JitProcess *process)
{
    g_autoptr(GPtrArray) tenancies = list_tenancies(process);
    uint8_t code[COPIED_BYTES];
    for (guint i = 0; i < tenancies->len; i++) {
        Tenancy *tenancy = tenancies->pdata[i];
        tenancy->has_changed = tenancy->has_copy && copy_code(tenancy->address, code) &&
                               !machine_is_same_code(tenancy->copy, code, sizeof code);
    }
}

void jit_process_review(JitProcess *process, uint64_t *reviews)
{
    listed_code_update(process->listed);
    compare_copies(process);
    RECORDING_LOCKED(process->recording);
    const uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    for (guint i = process->tenancies->len; i-- > 0;) {
        Tenancy *tenancy = process->tenancies->pdata[i];
        if (tenancy->site == NO_ID || !review(process, tenancy, now_ns))
            g_ptr_array_remove_index_fast(process->tenancies, i);
    }
    ++*reviews;
}

void jit_process_advise(JitProcess *process)
{
    if (process->has_names || process->tenancies->len == 0)
        return;
    if (process->runtime == RUNTIME_V8)
        recording_note(process->recording, NOTE_REMARK,
                       "to name JavaScript functions, start node with --perf-basic-prof "
                       "--interpreted-frames-native-stack");
    else
        recording_note(process->recording, NOTE_REMARK,
                       "to name Java methods, run `jcmd %d Compiler.perfmap` late in the recording",
                       process->pid);
}
