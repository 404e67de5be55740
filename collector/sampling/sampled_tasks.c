#include "collector/sampling/sampled_tasks.h"

#include "collector/capture/libc_symbols.h"
#include "collector/capture/program_name.h"
#include "collector/os/procfs.h"

#include <elf.h>

typedef struct {
    LifeId id; /* NO_ID until it is in the trace */
    TraceLife life;
    char *program; /* NULL between an exec and the first mapping, which is the executable's */
    AddressSpace *space;
    GHashTable *threads; /* Thread by tid */
    uint32_t doubts;     /* the census's, when its mappings were last known in full */
    bool is_unknown;     /* they were in doubt, and it was gone before they could be read */
    bool awaits_exec;    /* it is Heddle's child, and not yet the program */
} Image;

typedef struct {
    LifeId id; /* NO_ID until its first sample */
    TraceLife life;
    char name[16];
    uint64_t counters[]; /* by ring: the one that speaks for it there, or 0 */
} Thread;

struct Census {
    TaskTable *live;
    uint32_t rings;
    GHashTable *images; /* by pid */
    uint32_t doubts;
};

static void free_image(void *data)
{
    Image *image = data;
    address_space_free(image->space);
    g_hash_table_unref(image->threads);
    g_free(image->program);
    g_free(image);
}

Census *census_new(TaskTable *tasks, uint32_t rings)
{
    Census *census = g_new(Census, 1);
    *census = (Census){tasks, rings, .images = g_hash_table_new_full(NULL, NULL, NULL, free_image)};
    return census;
}

void census_free(Census *census)
{
    g_hash_table_unref(census->images);
    g_free(census);
}

static Image *find_image(const Census *census, uint32_t pid)
{
    return g_hash_table_lookup(census->images, GUINT_TO_POINTER(pid));
}

static Thread *find_thread(const Census *census, uint32_t pid, uint32_t tid)
{
    const Image *image = find_image(census, pid);
    return image ? g_hash_table_lookup(image->threads, GUINT_TO_POINTER(tid)) : NULL;
}

static LifeId write_image(Census *census, Image *image)
{
    image->life.name = image->program;
    return image->id =
               trace_writer_set_life(census->live->recording->writer, image->id, &image->life);
}

static void write_thread(Census *census, Thread *thread)
{
    thread->id = trace_writer_set_life(census->live->recording->writer, thread->id, &thread->life);
}

static void end_thread(Census *census, Thread *thread, uint64_t time_ns)
{
    thread->life.end_ns = time_ns;
    if (thread->id != NO_ID)
        write_thread(census, thread);
}

static void end_image(Census *census, Image *image, uint64_t time_ns)
{
    HASH_TABLE_FOR_EACH(image->threads, key, thread)
        end_thread(census, thread, time_ns);
    image->life.end_ns = time_ns;
    if (image->id != NO_ID)
        write_image(census, image);
    g_hash_table_remove(census->images, GUINT_TO_POINTER(image->life.number));
}

/* Takes over `space`. Whatever had the pid is over. */
static Image *add_image(Census *census, TraceLife life, AddressSpace *space)
{
    Image *former = find_image(census, life.number);
    if (former)
        end_image(census, former, life.start_ns);
    Image *image = g_new(Image, 1);
    life.image = NO_ID;
    *image = (Image){NO_ID, life, .space = space, .doubts = census->doubts,
                     .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_hash_table_insert(census->images, GUINT_TO_POINTER(life.number), image);
    return image;
}

static Thread *add_thread(Census *census, Image *image, uint32_t tid, const char *name,
                          uint64_t time_ns)
{
    Thread *former = g_hash_table_lookup(image->threads, GUINT_TO_POINTER(tid));
    if (former)
        end_thread(census, former, time_ns);
    Thread *thread = g_malloc0(sizeof *thread + census->rings * sizeof *thread->counters);
    thread->id = NO_ID;
    thread->life =
        (TraceLife){.number = tid, .parent = NO_ID, .name = thread->name, .start_ns = time_ns};
    g_strlcpy(thread->name, name, sizeof thread->name);
    g_hash_table_insert(image->threads, GUINT_TO_POINTER(tid), thread);
    return thread;
}

/* So that a static program's stacks have the usual roots, with or without breakpoints. */
static void find_start_code(KnownModule *executable)
{
    if (!executable || executable->start_code)
        return;
    LibcSymbols *libc = libc_symbols_find(executable->module);
    executable->start_code = g_array_ref(libc->start_code);
    libc_symbols_free(libc);
}

/* Through a thread that lives, as the first one may have exited. */
static void look_at(Census *census, Image *image)
{
    g_autoptr(GArray) tids = procfs_threads((pid_t)image->life.number);
    const pid_t tid = tids->len ? g_array_index(tids, pid_t, 0) : 0;
    g_autofree char *executable = procfs_link("%d/exe", tid);
    image->doubts = census->doubts;
    image->is_unknown = !executable;
    if (image->is_unknown)
        return;
    g_free(image->program);
    image->program = program_name_find(tid, executable);
    address_space_free(image->space);
    image->space = address_space_new(census->live->code, NO_ID, tid, image->program, 0);
    find_start_code(
        address_space_recall(image->space, procfs_auxiliary_value(tid, AT_ENTRY)).module);
}

static Image *add_unknown_image(Census *census, uint32_t pid, ProcessOrigin origin)
{
    return add_image(census, (TraceLife){.number = pid, .origin = origin, .parent = NO_ID},
                     address_space_new_empty(census->live->code));
}

void census_await_exec(Census *census, pid_t pid)
{
    add_unknown_image(census, (uint32_t)pid, ORIGIN_START)->awaits_exec = true;
}

void census_look_at(Census *census, pid_t pid)
{
    look_at(census, find_image(census, (uint32_t)pid));
}

void census_add_thread(Census *census, pid_t pid, pid_t tid)
{
    Image *image = find_image(census, (uint32_t)pid)
                       ?: add_unknown_image(census, (uint32_t)pid, ORIGIN_ATTACH);
    g_autofree char *name = procfs_read("%d/task/%d/comm", pid, tid);
    add_thread(census, image, (uint32_t)tid, name ? g_strchomp(name) : "", 0);
}

bool census_has_thread(const Census *census, pid_t pid, pid_t tid)
{
    return find_thread(census, (uint32_t)pid, (uint32_t)tid) != NULL;
}

bool census_is_duplicate(Census *census, const Stamp *stamp, uint32_t ring)
{
    Thread *thread = find_thread(census, stamp->pid, stamp->tid);
    if (thread && !thread->counters[ring])
        thread->counters[ring] = stamp->counter;
    return thread && thread->counters[ring] != stamp->counter;
}

static Image *fork_image(Census *census, Image *parent, uint32_t pid, uint64_t time_ns)
{
    const TraceLife life = {.number = pid,
                            .origin = ORIGIN_FORK,
                            .parent =
                                parent->id == NO_ID ? write_image(census, parent) : parent->id,
                            .start_ns = time_ns};
    Image *image = add_image(census, life, address_space_fork(parent->space, NO_ID));
    image->program = g_strdup(parent->program);
    image->doubts = parent->doubts;
    image->is_unknown = parent->is_unknown;
    return image;
}

void census_fork(Census *census, const TaskRecord *record, uint64_t time_ns)
{
    Image *image = find_image(census, record->parent_pid);
    if (!image)
        return;
    const Thread *parent = find_thread(census, record->parent_pid, record->parent_tid);
    if (record->pid != record->parent_pid)
        image = fork_image(census, image, record->pid, time_ns);
    add_thread(census, image, record->tid, parent ? parent->name : "", time_ns);
}

void census_exit(Census *census, const TaskRecord *record, uint64_t time_ns)
{
    Thread *thread = find_thread(census, record->pid, record->tid);
    if (!thread)
        return;
    Image *image = find_image(census, record->pid);
    end_thread(census, thread, time_ns);
    g_hash_table_remove(image->threads, GUINT_TO_POINTER(record->tid));
    if (g_hash_table_size(image->threads) == 0)
        end_image(census, image, time_ns);
}

static void exec_image(Census *census, const NameRecord *record, uint64_t time_ns)
{
    const Image *former = find_image(census, record->pid);
    const TraceLife life = {.number = record->pid,
                            .origin = former && former->awaits_exec ? ORIGIN_START : ORIGIN_EXEC,
                            .parent = !former               ? NO_ID
                                      : former->id != NO_ID ? former->id
                                                            : former->life.parent,
                            .start_ns = time_ns};
    Image *image = add_image(census, life, address_space_new_empty(census->live->code));
    add_thread(census, image, record->tid, record->name, time_ns);
}

void census_name(Census *census, const NameRecord *record, uint64_t time_ns)
{
    Thread *thread = find_thread(census, record->pid, record->tid);
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        exec_image(census, record, time_ns);
    } else if (thread) {
        g_strlcpy(thread->name, record->name, sizeof thread->name);
        if (thread->id != NO_ID)
            write_thread(census, thread);
    }
}

/* It must be the name that calls have, or the two would be in different modules. */
static char *name_program(const Census *census, pid_t pid, const char *executable)
{
    g_autofree char *now = procfs_link("%d/exe", pid);
    if (g_strcmp0(now, executable) == 0)
        return program_name_find(pid, executable);
    return g_strdup(g_hash_table_lookup(census->live->programs, executable) ?: executable);
}

void census_map(Census *census, const MapRecord *record)
{
    Image *image = find_image(census, record->pid);
    if (!image)
        return;
    MappedCode code = {record->start,  record->start + record->bytes,
                       record->offset, record->inode,
                       record->path,   NULL};
    if (!image->program && record->inode)
        code.program = image->program = name_program(census, (pid_t)record->tid, record->path);
    address_space_map(image->space, (pid_t)record->tid, &code);
    if (code.program)
        find_start_code(address_space_recall(image->space, record->start).module);
}

void census_doubt(Census *census)
{
    census->doubts++;
}

SampleOwner census_owner(Census *census, const Stamp *stamp)
{
    Image *known = find_image(census, stamp->pid);
    Image *image = known ? known : add_unknown_image(census, stamp->pid, ORIGIN_FORK);
    if (!known || image->doubts != census->doubts)
        look_at(census, image);
    if (!find_thread(census, stamp->pid, stamp->tid))
        census_add_thread(census, (pid_t)stamp->pid, (pid_t)stamp->tid);
    Thread *thread = find_thread(census, stamp->pid, stamp->tid);
    if (thread->id == NO_ID) {
        thread->life.image = image->id == NO_ID ? write_image(census, image) : image->id;
        thread->life.start_ns = MAX(thread->life.start_ns, image->life.start_ns);
        write_thread(census, thread);
    }
    return (SampleOwner){thread->id, image->is_unknown ? NULL : image->space};
}

void census_add_topmost(const Census *census, GArray *pids)
{
    HASH_TABLE_FOR_EACH(census->images, key, value) {
        const pid_t pid = GPOINTER_TO_INT(key);
        g_autofree char *status = procfs_read("%d/status", pid);
        /* If its exit was lost, the pid may be a stranger's by now. */
        if (status && !census->doubts &&
            !find_image(census, (uint32_t)procfs_field(status, "PPid")))
            g_array_append_val(pids, pid);
    }
}
