#include "collector/capture/object_namer.h"

#include "collector/capture/enclosing_objects.h"
#include "collector/capture/pointers.h"
#include "collector/os/procfs.h"
#include "collector/symbols/sorted.h"

enum { MAX_FRESH = 1 << 16, MAX_COPIES = 64, COPY_BYTES = 1 << 14, SCAN_BYTES = 1 << 14 };
enum { LIBRARY_COPY_BYTES = 1 << 16 };
#define SOONEST_SCAN_NS (100 * NS_PER_MS)
#define LATEST_SCAN_NS (5 * NS_PER_S)

/* A process with objects outside its modules. */
typedef struct {
    pid_t pid;
    ProcessId process;
    uint64_t trace; /* the clock origin of the trace that `process` is in */
    char *executable;
    Pointers *pointers; /* the worker's */
    GArray *fresh;      /* addresses that no job has taken yet */
    uint32_t copies, jobs;
    bool has_copied_libraries;
    uint64_t scanned_ns, interval_ns;
} Scanner;

typedef struct {
    enum { JOB_NAME, JOB_SCAN, JOB_FORGET } kind;
    Scanner *scanner;
    Location at;       /* the module of the object, or of the early copy */
    uint64_t address;  /* in that module */
    GArray *fresh;     /* the new addresses of objects */
    GArray *modules;   /* Location: those to scan */
    GByteArray *bytes; /* the early copy */
    uint64_t time_ns;
} ObjectJob;

struct ObjectNamer {
    Recording *recording;
    ModuleTable *modules;
    GThreadPool *worker;
    uint64_t added, done;
    GCond progress;
    GHashTable *scanners; /* by Tracee */
    GHashTable *named;    /* a set of module id and address, in one word */
    uint64_t serial;      /* the worker's */
};

static Variables *variables_of(ObjectNamer *namer, const Location *at)
{
    return debug_store_variables(namer->recording->debug_store, at->module->module);
}

static void name_variable(ObjectNamer *namer, const ObjectJob *job)
{
    g_autofree char *name = variables_name(variables_of(namer, &job->at), job->address);
    RECORDING_LOCKED(namer->recording);
    const ModuleId module = module_table_id(namer->modules, job->at.module->module);
    trace_writer_name_variable(namer->recording->writer,
                               &(TraceVariable){module, job->address, name ? name : ""});
}

static bool read_memory(pid_t pid, uint64_t address, void *bytes, size_t size)
{
    return procfs_read_memory(pid, address, bytes, size) == size;
}

/* After an exec the pid has other memory, perhaps a privileged program's. */
static bool is_same_program(const Scanner *scanner)
{
    g_autofree char *program = procfs_link("%d/exe", scanner->pid);
    return program && g_str_has_prefix(program, scanner->executable);
}

static uint64_t now_ns(ObjectNamer *namer)
{
    RECORDING_LOCKED(namer->recording);
    return clock_now_ns(&namer->recording->clock);
}

static void scan_module(ObjectNamer *namer, Scanner *scanner, const Location *at,
                        GPtrArray *changed)
{
    uint8_t bytes[SCAN_BYTES];
    DataCopy copy = {.variables = variables_of(namer, at), .bias = at->bias, .bytes = bytes};
    const GArray *places = variables_pointers(copy.variables);
    for (guint i = 0; i < places->len;) {
        copy.start = g_array_index(places, uint64_t, i);
        i = sorted_from(places, copy.start + sizeof bytes);
        copy.size = g_array_index(places, uint64_t, i - 1) + sizeof(uint64_t) - copy.start;
        copy.time_ns = now_ns(namer);
        if (!read_memory(scanner->pid, copy.start + at->bias, bytes, copy.size) ||
            !is_same_program(scanner))
            return;
        pointers_examine(scanner->pointers, &copy, changed);
    }
}

static void find_classes(ObjectNamer *namer, const ObjectJob *job)
{
    enum { MAX_AT_ONCE = 1024 };
    const Scanner *scanner = job->scanner;
    sorted_make_unique(job->fresh);
    for (guint i = 0; i < MIN(job->fresh->len, MAX_AT_ONCE); i++) {
        const uint64_t address = g_array_index(job->fresh, uint64_t, i);
        g_autofree char *name = enclosing_object_name(scanner->pid, job->modules, address);
        if (!name || !is_same_program(scanner))
            continue;
        RECORDING_LOCKED(namer->recording);
        const uint64_t time_ns = clock_now_ns(&namer->recording->clock);
        if (scanner->trace == namer->recording->clock.origin_ns)
            trace_writer_add_pointer(
                namer->recording->writer, ++namer->serial,
                &(TracePointer){scanner->process, address, name, time_ns, time_ns, true});
    }
}

static void find_pointers(ObjectNamer *namer, const ObjectJob *job)
{
    Scanner *scanner = job->scanner;
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    find_classes(namer, job);
    pointers_set_fresh(scanner->pointers, job->fresh);
    if (job->bytes)
        pointers_examine(scanner->pointers,
                         &(DataCopy){variables_of(namer, &job->at), job->at.bias, job->address,
                                     job->bytes->data, job->bytes->len, job->time_ns},
                         changed);
    for (guint i = 0; i < job->modules->len; i++) {
        const Location *at = &g_array_index(job->modules, Location, i);
        if (module_kind(at->module->module) == MODULE_OTHER)
            scan_module(namer, scanner, at, changed);
    }
    RECORDING_LOCKED(namer->recording);
    for (guint i = 0; i < changed->len && scanner->trace == namer->recording->clock.origin_ns;
         i++) {
        PointerName *found = changed->pdata[i];
        found->serial = found->serial ? found->serial : ++namer->serial;
        found->pointer.process = scanner->process;
        trace_writer_add_pointer(namer->recording->writer, found->serial, &found->pointer);
    }
    scanner->jobs--;
}

static void free_scanner(Scanner *scanner)
{
    pointers_free(scanner->pointers);
    g_array_unref(scanner->fresh);
    g_free(scanner->executable);
    g_free(scanner);
}

static void run_job(void *data, void *context)
{
    g_autofree ObjectJob *job = data;
    ObjectNamer *namer = context;
    if (job->kind == JOB_NAME)
        name_variable(namer, job);
    else if (job->kind == JOB_SCAN)
        find_pointers(namer, job);
    else
        free_scanner(job->scanner);
    g_clear_pointer(&job->modules, g_array_unref);
    g_clear_pointer(&job->bytes, g_byte_array_unref);
    RECORDING_LOCKED(namer->recording);
    namer->done++;
    g_cond_broadcast(&namer->progress);
}

static void add_job(ObjectNamer *namer, ObjectJob job)
{
    namer->added++;
    g_thread_pool_push(namer->worker, g_memdup2(&job, sizeof job), NULL);
}

ObjectNamer *object_namer_new(Recording *recording, ModuleTable *modules)
{
    ObjectNamer *namer = g_new0(ObjectNamer, 1);
    g_cond_init(&namer->progress);
    namer->recording = recording;
    namer->modules = modules;
    namer->worker = g_thread_pool_new(run_job, namer, 1, true, NULL);
    namer->scanners = g_hash_table_new(NULL, NULL);
    namer->named = g_hash_table_new(NULL, NULL);
    return namer;
}

void object_namer_free(ObjectNamer *namer)
{
    g_thread_pool_free(namer->worker, false, true);
    g_cond_clear(&namer->progress);
    g_hash_table_unref(namer->scanners);
    g_hash_table_unref(namer->named);
    g_free(namer);
}

void object_namer_restart(ObjectNamer *namer)
{
    g_hash_table_remove_all(namer->named);
}

bool object_namer_is_idle(const ObjectNamer *namer)
{
    return namer->done == namer->added;
}

static void copy_data(ObjectJob *job, uint64_t most_bytes)
{
    uint64_t end = 0;
    module_extent(job->at.module->module, true, &job->address, &end);
    job->bytes =
        g_byte_array_set_size(g_byte_array_new(), (guint)MIN(end - job->address, most_bytes));
    if (!read_memory(job->scanner->pid, job->address + job->at.bias, job->bytes->data,
                     job->bytes->len))
        g_clear_pointer(&job->bytes, g_byte_array_unref);
}

/* A small program may be gone before the worker has read a symbol, so the start of its data is
 * copied at once, the first few times. */
static void copy_early(ObjectJob *job)
{
    for (guint i = 0; i < job->modules->len && !job->at.module; i++)
        if (g_str_equal(g_array_index(job->modules, Location, i).path, job->scanner->executable))
            job->at = g_array_index(job->modules, Location, i);
    if (job->at.module)
        copy_data(job, COPY_BYTES);
}

/* A process that has begun to listen no longer waits for the collector, and may end before the
 * worker gets to it. So its libraries' data is copied too, once. */
static void copy_libraries(ObjectNamer *namer, const Tracee *tracee, Scanner *scanner)
{
    g_autoptr(GArray) modules = address_space_known_modules(tracee->space);
    scanner->has_copied_libraries = true;
    for (guint i = 0; i < MIN(modules->len, MAX_COPIES); i++) {
        ObjectJob job = {JOB_SCAN, scanner, g_array_index(modules, Location, i),
                         .time_ns = clock_now_ns(&namer->recording->clock)};
        if (module_kind(job.at.module->module) != MODULE_OTHER)
            continue;
        job.fresh = g_array_new(false, false, sizeof(uint64_t));
        job.modules = g_array_new(false, false, sizeof(Location));
        copy_data(&job, LIBRARY_COPY_BYTES);
        scanner->jobs++;
        add_job(namer, job);
    }
}

static void add_scan(ObjectNamer *namer, const Tracee *tracee, Scanner *scanner, bool copies)
{
    ObjectJob job = {.kind = JOB_SCAN,
                     .scanner = scanner,
                     .fresh = scanner->fresh,
                     .modules = address_space_known_modules(tracee->space),
                     .time_ns = clock_now_ns(&namer->recording->clock)};
    if (copies)
        copy_early(&job);
    scanner->interval_ns =
        job.fresh->len ? SOONEST_SCAN_NS : MIN(2 * scanner->interval_ns, LATEST_SCAN_NS);
    scanner->fresh = g_array_new(false, false, sizeof(uint64_t));
    scanner->scanned_ns = job.time_ns;
    scanner->jobs++;
    add_job(namer, job);
}

typedef struct {
    ObjectNamer *namer;
    Tracee *tracee;
    const ProbeTable *probes;
    Scanner *scanner; /* once an object outside the modules has been met */
    bool listens;
} Notice;

static Scanner *scanner_of(ObjectNamer *namer, Tracee *tracee)
{
    Scanner *scanner = g_hash_table_lookup(namer->scanners, tracee);
    if (!scanner) {
        scanner = g_new(Scanner, 1);
        *scanner = (Scanner){.pid = tracee->pid,
                             .process = tracee->id,
                             .trace = namer->recording->clock.origin_ns,
                             .executable = g_strdup(tracee->executable),
                             .pointers = pointers_new(),
                             .fresh = g_array_new(false, false, sizeof(uint64_t))};
        g_hash_table_insert(namer->scanners, tracee, scanner);
    }
    return scanner;
}

static void notice_object(Notice *notice, uint64_t address)
{
    enum { MODULE_SHIFT = 40 };
    ObjectNamer *namer = notice->namer;
    const Location at = address_space_locate_data(notice->tracee->space, address);
    if (at.module) {
        const uint64_t key = ((uint64_t)at.module->id << MODULE_SHIFT) + address - at.bias;
        if (g_hash_table_add(namer->named, GSIZE_TO_POINTER(key)))
            add_job(namer, (ObjectJob){.kind = JOB_NAME, .at = at, .address = address - at.bias});
    } else if (notice->tracee->pid && !notice->tracee->replaced) {
        notice->scanner = notice->scanner ? notice->scanner : scanner_of(namer, notice->tracee);
        if (notice->scanner->fresh->len < MAX_FRESH)
            g_array_append_val(notice->scanner->fresh, address);
    }
}

static void notice_event(void *notice, const TraceEvent *event)
{
    const Role role = probe_table_naming_role(((Notice *)notice)->probes, event->boundary);
    ((Notice *)notice)->listens |= role == ROLE_LISTEN;
    if (event->phase > PHASE_ENTER || role < ROLE_LOCK || role > ROLE_FUTEX_WAKE)
        return;
    notice_object(notice, event->object);
    if (role == ROLE_COND_WAIT)
        notice_object(notice, event->value);
}

void object_namer_notice(ObjectNamer *namer, Tracee *tracee, const ProbeTable *probes)
{
    Notice notice = {namer, tracee, probes, NULL, false};
    trace_writer_visit_novel(namer->recording->writer, notice_event, &notice);
    if (notice.scanner && notice.scanner->copies < MAX_COPIES) {
        notice.scanner->copies++;
        add_scan(namer, tracee, notice.scanner, true);
    }
    Scanner *server = notice.listens ? g_hash_table_lookup(namer->scanners, tracee) : NULL;
    if (server && !server->has_copied_libraries && !tracee->replaced) {
        add_scan(namer, tracee, server, false);
        copy_libraries(namer, tracee, server);
    }
}

static void scan_all(ObjectNamer *namer, bool at_once)
{
    const uint64_t time_ns = clock_now_ns(&namer->recording->clock);
    HASH_TABLE_FOR_EACH(namer->scanners, tracee, value) {
        Scanner *scanner = value;
        const uint64_t interval_ns = scanner->fresh->len ? SOONEST_SCAN_NS : scanner->interval_ns;
        if (at_once || (!scanner->jobs && time_ns >= scanner->scanned_ns + interval_ns))
            add_scan(namer, tracee, scanner, false);
    }
}

void object_namer_tick(ObjectNamer *namer)
{
    if (namer->recording->is_on)
        scan_all(namer, false);
}

void object_namer_catch_up(ObjectNamer *namer)
{
    RECORDING_LOCKED(namer->recording);
    scan_all(namer, true);
    for (const uint64_t wanted = namer->added; namer->done < wanted;)
        g_cond_wait(&namer->progress, &namer->recording->lock.mutex);
}

void object_namer_forget(ObjectNamer *namer, const Tracee *tracee)
{
    void *scanner = NULL;
    if (!g_hash_table_steal_extended(namer->scanners, tracee, NULL, &scanner))
        return;
    if (tracee_is_alive(tracee))
        add_scan(namer, tracee, scanner, false);
    add_job(namer, (ObjectJob){.kind = JOB_FORGET, .scanner = scanner});
}
