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
    GHashTable *threads; /* SampledThread by tid */
    uint32_t overflows;  /* the table's count when its mappings were last complete */
    bool is_unknown;     /* it exited before its mappings could be read again */
    bool awaits_exec;    /* it is Heddle's child, and not yet the program */
} SampledImage;

typedef struct {
    LifeId id; /* NO_ID until its first sample */
    TraceLife life;
    char name[16];
    uint64_t counters[]; /* by ring: the counter whose records count, or 0 */
} SampledThread;

struct SampledTasks {
    TaskTable *live;
    uint32_t rings;
    GHashTable *images; /* by pid */
    uint32_t overflows;
};

static void free_image(void *data)
{
    SampledImage *image = data;
    address_space_free(image->space);
    g_hash_table_unref(image->threads);
    g_free(image->program);
    g_free(image);
}

SampledTasks *sampled_new(TaskTable *tasks, uint32_t rings)
{
    SampledTasks *table = g_new(SampledTasks, 1);
    *table =
        (SampledTasks){tasks, rings, .images = g_hash_table_new_full(NULL, NULL, NULL, free_image)};
    return table;
}

void sampled_free(SampledTasks *table)
{
    g_hash_table_unref(table->images);
    g_free(table);
}

static SampledImage *find_image(const SampledTasks *table, uint32_t pid)
{
    return g_hash_table_lookup(table->images, GUINT_TO_POINTER(pid));
}

static SampledThread *find_thread(const SampledTasks *table, uint32_t pid, uint32_t tid)
{
    const SampledImage *image = find_image(table, pid);
    return image ? g_hash_table_lookup(image->threads, GUINT_TO_POINTER(tid)) : NULL;
}

static LifeId write_image(SampledTasks *table, SampledImage *image)
{
    image->life.name = image->program;
    return image->id =
               trace_writer_set_life(table->live->recording->writer, image->id, &image->life);
}

static void write_thread(SampledTasks *table, SampledThread *thread)
{
    thread->id = trace_writer_set_life(table->live->recording->writer, thread->id, &thread->life);
}

static void end_thread(SampledTasks *table, SampledThread *thread, uint64_t time_ns)
{
    thread->life.end_ns = time_ns;
    if (thread->id != NO_ID)
        write_thread(table, thread);
}

static void end_image(SampledTasks *table, SampledImage *image, uint64_t time_ns)
{
    HASH_TABLE_FOR_EACH(image->threads, key, thread)
        end_thread(table, thread, time_ns);
    image->life.end_ns = time_ns;
    if (image->id != NO_ID)
        write_image(table, image);
    g_hash_table_remove(table->images, GUINT_TO_POINTER(image->life.number));
}

/* Takes over `space`. Ends any earlier image with this pid. */
static SampledImage *add_image(SampledTasks *table, TraceLife life, AddressSpace *space)
{
    SampledImage *former = find_image(table, life.number);
    if (former)
        end_image(table, former, life.start_ns);
    SampledImage *image = g_new(SampledImage, 1);
    life.image = NO_ID;
    *image = (SampledImage){NO_ID, life, .space = space, .overflows = table->overflows,
                            .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_hash_table_insert(table->images, GUINT_TO_POINTER(life.number), image);
    return image;
}

static SampledThread *add_thread(SampledTasks *table, SampledImage *image, uint32_t tid,
                                 const char *name, uint64_t time_ns)
{
    SampledThread *former = g_hash_table_lookup(image->threads, GUINT_TO_POINTER(tid));
    if (former)
        end_thread(table, former, time_ns);
    SampledThread *thread = g_malloc0(sizeof *thread + table->rings * sizeof *thread->counters);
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

/* It reads through a living thread, as the first one may have exited. */
static void read_maps(SampledTasks *table, SampledImage *image)
{
    g_autoptr(GArray) tids = procfs_threads((pid_t)image->life.number);
    const pid_t tid = tids->len ? g_array_index(tids, pid_t, 0) : 0;
    g_autofree char *executable = procfs_link("%d/exe", tid);
    image->overflows = table->overflows;
    image->is_unknown = !executable;
    if (image->is_unknown)
        return;
    g_free(image->program);
    image->program = program_name_find(tid, executable);
    address_space_free(image->space);
    image->space = address_space_new(table->live->code, NO_ID, tid, image->program, 0);
    find_start_code(
        address_space_recall(image->space, procfs_auxiliary_value(tid, AT_ENTRY)).module);
}

static SampledImage *add_unknown_image(SampledTasks *table, uint32_t pid, ProcessOrigin origin)
{
    return add_image(table, (TraceLife){.number = pid, .origin = origin, .parent = NO_ID},
                     address_space_new_empty(table->live->code));
}

void sampled_await_exec(SampledTasks *table, pid_t pid)
{
    add_unknown_image(table, (uint32_t)pid, ORIGIN_START)->awaits_exec = true;
}

void sampled_read_maps(SampledTasks *table, pid_t pid)
{
    read_maps(table, find_image(table, (uint32_t)pid));
}

void sampled_add_thread(SampledTasks *table, pid_t pid, pid_t tid)
{
    SampledImage *image =
        find_image(table, (uint32_t)pid) ?: add_unknown_image(table, (uint32_t)pid, ORIGIN_ATTACH);
    g_autofree char *name = procfs_read("%d/task/%d/comm", pid, tid);
    add_thread(table, image, (uint32_t)tid, name ? g_strchomp(name) : "", 0);
}

bool sampled_has_thread(const SampledTasks *table, pid_t pid, pid_t tid)
{
    return find_thread(table, (uint32_t)pid, (uint32_t)tid) != NULL;
}

bool sampled_is_duplicate(SampledTasks *table, const SampleId *id, uint32_t ring)
{
    SampledThread *thread = find_thread(table, id->pid, id->tid);
    if (thread && !thread->counters[ring])
        thread->counters[ring] = id->counter;
    return thread && thread->counters[ring] != id->counter;
}

static SampledImage *fork_image(SampledTasks *table, SampledImage *parent, uint32_t pid,
                                uint64_t time_ns)
{
    const TraceLife life = {.number = pid,
                            .origin = ORIGIN_FORK,
                            .parent = parent->id == NO_ID ? write_image(table, parent) : parent->id,
                            .start_ns = time_ns};
    SampledImage *image = add_image(table, life, address_space_fork(parent->space, NO_ID));
    image->program = g_strdup(parent->program);
    image->overflows = parent->overflows;
    image->is_unknown = parent->is_unknown;
    return image;
}

void sampled_fork(SampledTasks *table, const TaskRecord *record, uint64_t time_ns)
{
    SampledImage *image = find_image(table, record->parent_pid);
    if (!image)
        return;
    const SampledThread *parent = find_thread(table, record->parent_pid, record->parent_tid);
    if (record->pid != record->parent_pid)
        image = fork_image(table, image, record->pid, time_ns);
    add_thread(table, image, record->tid, parent ? parent->name : "", time_ns);
}

void sampled_exit(SampledTasks *table, const TaskRecord *record, uint64_t time_ns)
{
    SampledThread *thread = find_thread(table, record->pid, record->tid);
    if (!thread)
        return;
    SampledImage *image = find_image(table, record->pid);
    end_thread(table, thread, time_ns);
    g_hash_table_remove(image->threads, GUINT_TO_POINTER(record->tid));
    if (g_hash_table_size(image->threads) == 0)
        end_image(table, image, time_ns);
}

static void exec_image(SampledTasks *table, const NameRecord *record, uint64_t time_ns)
{
    const SampledImage *former = find_image(table, record->pid);
    const TraceLife life = {.number = record->pid,
                            .origin = former && former->awaits_exec ? ORIGIN_START : ORIGIN_EXEC,
                            .parent = !former               ? NO_ID
                                      : former->id != NO_ID ? former->id
                                                            : former->life.parent,
                            .start_ns = time_ns};
    SampledImage *image = add_image(table, life, address_space_new_empty(table->live->code));
    add_thread(table, image, record->tid, record->name, time_ns);
}

void sampled_name(SampledTasks *table, const NameRecord *record, uint64_t time_ns)
{
    SampledThread *thread = find_thread(table, record->pid, record->tid);
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        exec_image(table, record, time_ns);
    } else if (thread) {
        g_strlcpy(thread->name, record->name, sizeof thread->name);
        if (thread->id != NO_ID)
            write_thread(table, thread);
    }
}

/* It must be the name that calls have, or the two would be in different modules. */
static char *name_program(const SampledTasks *table, pid_t pid, const char *executable)
{
    g_autofree char *now = procfs_link("%d/exe", pid);
    if (g_strcmp0(now, executable) == 0)
        return program_name_find(pid, executable);
    return g_strdup(g_hash_table_lookup(table->live->programs, executable) ?: executable);
}

void sampled_map(SampledTasks *table, const MapRecord *record)
{
    SampledImage *image = find_image(table, record->pid);
    if (!image)
        return;
    MappedCode code = {record->start, record->start + record->bytes, record->offset, record->inode,
                       .path = record->path};
    if (!image->program && record->inode)
        code.program = image->program = name_program(table, (pid_t)record->tid, record->path);
    address_space_map(image->space, (pid_t)record->tid, &code);
    if (code.program)
        find_start_code(address_space_recall(image->space, record->start).module);
}

void sampled_overflow(SampledTasks *table)
{
    table->overflows++;
}

SampleOwner sampled_owner(SampledTasks *table, const SampleId *id)
{
    SampledImage *known = find_image(table, id->pid);
    SampledImage *image = known ? known : add_unknown_image(table, id->pid, ORIGIN_FORK);
    if (!known || image->overflows != table->overflows)
        read_maps(table, image);
    if (!find_thread(table, id->pid, id->tid))
        sampled_add_thread(table, (pid_t)id->pid, (pid_t)id->tid);
    SampledThread *thread = find_thread(table, id->pid, id->tid);
    if (thread->id == NO_ID) {
        thread->life.image = image->id == NO_ID ? write_image(table, image) : image->id;
        thread->life.start_ns = MAX(thread->life.start_ns, image->life.start_ns);
        write_thread(table, thread);
    }
    return (SampleOwner){thread->id, image->is_unknown ? NULL : image->space};
}

void sampled_add_topmost(const SampledTasks *table, GArray *pids)
{
    HASH_TABLE_FOR_EACH(table->images, key, value) {
        const pid_t pid = GPOINTER_TO_INT(key);
        const pid_t parent = procfs_parent(pid);
        /* If its exit was lost, the pid may have been reused. */
        if (parent >= 0 && !table->overflows && !find_image(table, (uint32_t)parent))
            g_array_append_val(pids, pid);
    }
}
