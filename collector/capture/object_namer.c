#include "collector/capture/object_namer.h"

#include "collector/capture/boundaries.h"
#include "collector/capture/pointers.h"
#include "collector/os/procfs.h"
#include "collector/symbols/sorted.h"

#include <sys/uio.h>

enum { MAX_FRESH = 1 << 16, MAX_GLANCES = 64, GLANCE_BYTES = 1 << 14, LOOK_BYTES = 1 << 14 };
#define SOONEST_LOOK_NS (100 * NS_PER_MS)
#define LATEST_LOOK_NS (5 * NS_PER_S)

/* A process with objects outside its modules. */
typedef struct {
    pid_t pid;
    ProcessId process;
    uint64_t trace; /* the origin of the one that `process` belongs to */
    char *executable;
    Pointers *pointers; /* the worker's */
    GArray *fresh;      /* addresses that no job has taken yet */
    uint32_t glances, jobs;
    uint64_t looked_ns, interval_ns;
} Subject;

typedef struct {
    enum { JOB_NAME, JOB_LOOK, JOB_FORGET } kind;
    Subject *subject;
    Location at;       /* the module of an object to name, or of a glance */
    uint64_t address;  /* in that module */
    GArray *fresh;     /* as the Subject had them */
    GArray *modules;   /* Location: those to look at */
    GByteArray *bytes; /* of a glance */
    uint64_t time_ns;
} Job;

struct ObjectNamer {
    Recording *recording;
    ModuleTable *modules;
    GThreadPool *worker;
    uint64_t added, done;
    GCond progress;
    GHashTable *subjects; /* by Tracee */
    GHashTable *named;    /* a set of module id and address, in one word */
    uint64_t serial;      /* the worker's */
};

static Variables *variables_of(ObjectNamer *namer, const Location *at)
{
    return debug_store_variables(namer->recording->debug_store, at->module->module);
}

static void name_variable(ObjectNamer *namer, const Job *job)
{
    g_autofree char *name = variables_name(variables_of(namer, &job->at), job->address);
    RECORDING_LOCKED(namer->recording);
    const ModuleId module = module_table_id(namer->modules, job->at.module->module);
    trace_writer_name_variable(namer->recording->writer,
                               &(TraceVariable){module, job->address, name ? name : ""});
}

static bool read_memory(pid_t pid, uint64_t address, void *bytes, size_t size)
{
    const struct iovec here = {bytes, size}, there = {(void *)address, size};
    return process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

/* After an exec the pid has other memory, perhaps a privileged program's. */
static bool is_same_program(const Subject *subject)
{
    g_autofree char *program = procfs_link("%d/exe", subject->pid);
    return program && g_str_has_prefix(program, subject->executable);
}

static uint64_t now_ns(ObjectNamer *namer)
{
    RECORDING_LOCKED(namer->recording);
    return clock_now_ns(&namer->recording->clock);
}

static void look_at_module(ObjectNamer *namer, Subject *subject, const Location *at,
                           GPtrArray *changed)
{
    uint8_t bytes[LOOK_BYTES];
    Look look = {.variables = variables_of(namer, at), .bias = at->bias, .bytes = bytes};
    const GArray *places = variables_pointers(look.variables);
    for (guint i = 0; i < places->len;) {
        look.start = g_array_index(places, uint64_t, i);
        i = sorted_from(places, look.start + sizeof bytes);
        look.size = g_array_index(places, uint64_t, i - 1) + sizeof(uint64_t) - look.start;
        look.time_ns = now_ns(namer);
        if (!read_memory(subject->pid, look.start + at->bias, bytes, look.size) ||
            !is_same_program(subject))
            return;
        pointers_examine(subject->pointers, &look, changed);
    }
}

static void find_pointers(ObjectNamer *namer, const Job *job)
{
    Subject *subject = job->subject;
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    pointers_set_fresh(subject->pointers, job->fresh);
    if (job->bytes)
        pointers_examine(subject->pointers,
                         &(Look){variables_of(namer, &job->at), job->at.bias, job->address,
                                 job->bytes->data, job->bytes->len, job->time_ns},
                         changed);
    for (guint i = 0; i < job->modules->len; i++) {
        const Location *at = &g_array_index(job->modules, Location, i);
        if (module_kind(at->module->module) == MODULE_OTHER)
            look_at_module(namer, subject, at, changed);
    }
    RECORDING_LOCKED(namer->recording);
    for (guint i = 0; i < changed->len && subject->trace == namer->recording->clock.origin_ns;
         i++) {
        Finding *finding = changed->pdata[i];
        finding->serial = finding->serial ? finding->serial : ++namer->serial;
        finding->pointer.process = subject->process;
        trace_writer_add_pointer(namer->recording->writer, finding->serial, &finding->pointer);
    }
    subject->jobs--;
}

static void free_subject(Subject *subject)
{
    pointers_free(subject->pointers);
    g_array_unref(subject->fresh);
    g_free(subject->executable);
    g_free(subject);
}

static void run_job(void *data, void *context)
{
    g_autofree Job *job = data;
    ObjectNamer *namer = context;
    if (job->kind == JOB_NAME)
        name_variable(namer, job);
    else if (job->kind == JOB_LOOK)
        find_pointers(namer, job);
    else
        free_subject(job->subject);
    g_clear_pointer(&job->modules, g_array_unref);
    g_clear_pointer(&job->bytes, g_byte_array_unref);
    RECORDING_LOCKED(namer->recording);
    namer->done++;
    g_cond_broadcast(&namer->progress);
}

static void add_job(ObjectNamer *namer, Job job)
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
    namer->subjects = g_hash_table_new(NULL, NULL);
    namer->named = g_hash_table_new(NULL, NULL);
    return namer;
}

void object_namer_free(ObjectNamer *namer)
{
    g_thread_pool_free(namer->worker, false, true);
    g_cond_clear(&namer->progress);
    g_hash_table_unref(namer->subjects);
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

/* A small program may be gone before the worker has read a symbol, so the start of its data is
 * copied at once, the first few times. */
static void glance(Job *job)
{
    for (guint i = 0; i < job->modules->len && !job->at.module; i++)
        if (g_str_equal(g_array_index(job->modules, Location, i).path, job->subject->executable))
            job->at = g_array_index(job->modules, Location, i);
    if (!job->at.module)
        return;
    uint64_t end = 0;
    module_data_extent(job->at.module->module, &job->address, &end);
    job->bytes =
        g_byte_array_set_size(g_byte_array_new(), (guint)MIN(end - job->address, GLANCE_BYTES));
    if (!read_memory(job->subject->pid, job->address + job->at.bias, job->bytes->data,
                     job->bytes->len))
        g_clear_pointer(&job->bytes, g_byte_array_unref);
}

static void add_look(ObjectNamer *namer, const Tracee *tracee, Subject *subject, bool glances)
{
    Job job = {.kind = JOB_LOOK,
               .subject = subject,
               .fresh = subject->fresh,
               .modules = address_space_known_modules(tracee->space),
               .time_ns = clock_now_ns(&namer->recording->clock)};
    if (glances)
        glance(&job);
    subject->interval_ns =
        job.fresh->len ? SOONEST_LOOK_NS : MIN(2 * subject->interval_ns, LATEST_LOOK_NS);
    subject->fresh = g_array_new(false, false, sizeof(uint64_t));
    subject->looked_ns = job.time_ns;
    subject->jobs++;
    add_job(namer, job);
}

typedef struct {
    ObjectNamer *namer;
    Tracee *tracee;
    Subject *subject; /* once an object outside the modules has been met */
} Notice;

static Subject *subject_of(ObjectNamer *namer, Tracee *tracee)
{
    Subject *subject = g_hash_table_lookup(namer->subjects, tracee);
    if (!subject) {
        subject = g_new(Subject, 1);
        *subject = (Subject){.pid = tracee->pid,
                             .process = tracee->id,
                             .trace = namer->recording->clock.origin_ns,
                             .executable = g_strdup(tracee->executable),
                             .pointers = pointers_new(),
                             .fresh = g_array_new(false, false, sizeof(uint64_t))};
        g_hash_table_insert(namer->subjects, tracee, subject);
    }
    return subject;
}

static void notice_object(Notice *notice, uint64_t address)
{
    enum { MODULE_SHIFT = 40 };
    ObjectNamer *namer = notice->namer;
    const Location at = address_space_locate_data(notice->tracee->space, address);
    if (at.module) {
        const uint64_t key = ((uint64_t)at.module->id << MODULE_SHIFT) + address - at.bias;
        if (g_hash_table_add(namer->named, GSIZE_TO_POINTER(key)))
            add_job(namer, (Job){.kind = JOB_NAME, .at = at, .address = address - at.bias});
    } else if (notice->tracee->pid && !notice->tracee->replaced) {
        notice->subject = notice->subject ? notice->subject : subject_of(namer, notice->tracee);
        if (notice->subject->fresh->len < MAX_FRESH)
            g_array_append_val(notice->subject->fresh, address);
    }
}

static void notice_event(void *notice, const TraceEvent *event)
{
    const Role role = boundaries_role(event->boundary);
    if (event->phase > PHASE_ENTER || role < ROLE_LOCK || role > ROLE_FUTEX_WAKE)
        return;
    notice_object(notice, event->object);
    if (role == ROLE_COND_WAIT)
        notice_object(notice, event->value);
}

void object_namer_notice(ObjectNamer *namer, Tracee *tracee)
{
    Notice notice = {namer, tracee, NULL};
    trace_writer_visit_novel(namer->recording->writer, notice_event, &notice);
    if (notice.subject && notice.subject->glances < MAX_GLANCES) {
        notice.subject->glances++;
        add_look(namer, tracee, notice.subject, true);
    }
}

static void look_at_all(ObjectNamer *namer, bool at_once)
{
    const uint64_t time_ns = clock_now_ns(&namer->recording->clock);
    HASH_TABLE_FOR_EACH(namer->subjects, tracee, value) {
        Subject *subject = value;
        const uint64_t interval_ns = subject->fresh->len ? SOONEST_LOOK_NS : subject->interval_ns;
        if (at_once || (!subject->jobs && time_ns >= subject->looked_ns + interval_ns))
            add_look(namer, tracee, subject, false);
    }
}

void object_namer_tick(ObjectNamer *namer)
{
    if (namer->recording->is_on)
        look_at_all(namer, false);
}

void object_namer_catch_up(ObjectNamer *namer)
{
    RECORDING_LOCKED(namer->recording);
    look_at_all(namer, true);
    for (const uint64_t wanted = namer->added; namer->done < wanted;)
        g_cond_wait(&namer->progress, &namer->recording->lock.mutex);
}

void object_namer_forget(ObjectNamer *namer, const Tracee *tracee)
{
    void *subject = NULL;
    if (!g_hash_table_steal_extended(namer->subjects, tracee, NULL, &subject))
        return;
    if (tracee_is_alive(tracee))
        add_look(namer, tracee, subject, false);
    add_job(namer, (Job){.kind = JOB_FORGET, .subject = subject});
}
