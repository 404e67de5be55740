#include "collector/capture/address_space.h"

#include "collector/os/procfs.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

/* Of executable code from a file. */
typedef struct {
    uint64_t start, end, offset, inode;
    KnownModule *module; /* NULL if its file cannot be read */
    uint64_t bias;
    Extent data; /* of that module, in the process */
    char *path;
    /* The process's count of unloads when it last asked about this, and so had it loaded. */
    uint32_t confirmed;
    bool unloaded; /* it stays until the next look, for calls that are yet to be drained */
} Mapping;

struct AddressSpace {
    Code *code;
    Recording *recording;
    ProcessId process;
    GArray *mappings;
    ModuleHold *hold;
    JitImage *jit;              /* NULL until generated code of a known runtime is met */
    char *executable, *program; /* NULL after a fork, which inherits that module */
    FILE *maps; /* kept open: a process can later make itself unreadable, but not take this back */
};

static void clear_mapping(void *mapping)
{
    g_ref_string_release(((Mapping *)mapping)->path);
}

static GArray *new_mappings(void)
{
    GArray *mappings = g_array_new(false, false, sizeof(Mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    return mappings;
}

static Mapping *find_mapping(const AddressSpace *space, uint64_t address)
{
    for (guint i = 0; i < space->mappings->len; i++) {
        Mapping *mapping = &g_array_index(space->mappings, Mapping, i);
        if (address >= mapping->start && address < mapping->end)
            return mapping;
    }
    return NULL;
}

static void write_mapping(const AddressSpace *space, const Mapping *mapping, uint64_t time_ns)
{
    if (space->process == NO_ID || mapped_code_is_stubs(mapping->path))
        return;
    uint64_t start = 0, end = 0;
    module_extent(mapping->module->module, false, &start, &end);
    trace_writer_add_mapping(
        space->recording->writer,
        &(TraceMapping){space->process,
                        module_table_id(code_modules(space->code), mapping->module->module),
                        start + mapping->bias, end + mapping->bias, mapping->bias, time_ns});
}

static Mapping mapping_of(const MappedCode *code)
{
    return (Mapping){code->start, code->end, code->offset, code->inode,
                     .path = g_ref_string_new_intern(code->path)};
}

static int open_file(const AddressSpace *space, pid_t tid, const Mapping *mapping)
{
    const MappedCode code = {mapping->start, mapping->end, mapping->offset, mapping->inode,
                             .path = mapping->path};
    return space->recording->open_to_others ? mapped_code_open_as_owner(&code, tid)
                                            : mapped_code_open(&code, tid);
}

static void find_module(AddressSpace *space, pid_t tid, Mapping *mapping, uint64_t time_ns)
{
    ModuleTable *modules = code_modules(space->code);
    const int fd = mapping->inode ? open_file(space, tid, mapping) : -1;
    const bool is_program = g_strcmp0(mapping->path, space->executable) == 0;
    g_autofree char *name =
        mapped_code_is_stubs(mapping->path)
            ? g_strdup(STUBS_NAME)
            : module_name_from_path(is_program ? space->program : mapping->path);
    g_autofree char *root = procfs_foreign_root(tid);
    KnownModule *known = fd >= 0 ? module_table_open(modules, fd, mapping->path, name, root)
                         : !mapping->inode
                             ? module_table_vdso(modules, mapping->end - mapping->start)
                             : NULL;
    if (!known || !module_bias(known->module, mapping->start, mapping->offset, &mapping->bias))
        return;
    mapping->module = known;
    module_hold_add(space->hold, known);
    module_extent(known->module, true, &mapping->data.start, &mapping->data.end);
    mapping->data.start += mapping->bias;
    mapping->data.end += mapping->bias;
    write_mapping(space, mapping, time_ns);
}

static FILE *open_maps(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", tid);
    return fopen(path, "re");
}

/* Naming needs a module's neighbours, on another thread, so a list is not changed while in use. */
static void introduce_modules(const GArray *mappings)
{
    g_autoptr(GPtrArray) process = g_ptr_array_new();
    for (guint i = 0; i < mappings->len; i++) {
        KnownModule *known = g_array_index(mappings, Mapping, i).module;
        if (!known || known->process == process)
            continue;
        g_ptr_array_add(process, known->module);
        g_ptr_array_unref(known->process);
        known->process = g_ptr_array_ref(process);
    }
}

static void write_unmappings(const AddressSpace *space, const GArray *fresh, uint64_t time_ns)
{
    /* Both ascend, and a module's data lies above all of its code. */
    guint next = 0;
    for (guint i = 0; i < space->mappings->len; i++) {
        const Mapping *old = &g_array_index(space->mappings, Mapping, i);
        if (!old->module || old->unloaded)
            continue;
        while (next < fresh->len && (!g_array_index(fresh, Mapping, next).module ||
                                     g_array_index(fresh, Mapping, next).data.end < old->data.end))
            next++;
        const Mapping *now = next < fresh->len ? &g_array_index(fresh, Mapping, next) : NULL;
        if (!now || now->module != old->module || now->bias != old->bias)
            trace_writer_add_unmapping(space->recording->writer,
                                       &(TraceUnmapping){space->process, old->start, time_ns});
    }
}

static bool read_mappings(AddressSpace *space, FILE *maps, pid_t tid, uint64_t time_ns)
{
    g_autoptr(GArray) fresh = new_mappings();
    g_autofree char *line = NULL;
    size_t size = 0;
    rewind(maps);
    while (getline(&line, &size, maps) > 0) {
        MappedCode code = {0};
        if (!mapped_code_parse(line, &code) || !code.is_executable || !mapped_code_is_module(&code))
            continue;
        Mapping mapping = mapping_of(&code);
        const Mapping *old = find_mapping(space, mapping.start);
        if (old && !old->unloaded && old->start == mapping.start && old->offset == mapping.offset &&
            old->inode == mapping.inode && old->path == mapping.path) {
            mapping.module = old->module;
            mapping.bias = old->bias;
            mapping.data = old->data;
            mapping.confirmed = old->confirmed;
        } else {
            find_module(space, tid, &mapping, time_ns);
        }
        g_array_append_val(fresh, mapping);
    }
    if (fresh->len == 0)
        return false;
    introduce_modules(fresh);
    if (space->process != NO_ID)
        write_unmappings(space, fresh, time_ns);
    g_array_unref(space->mappings);
    space->mappings = g_steal_pointer(&fresh);
    return true;
}

static bool refresh(AddressSpace *space, pid_t tid)
{
    const uint64_t now_ns = clock_now_ns(&space->recording->clock);
    FILE *maps = open_maps(tid);
    if (!maps)
        return space->maps && read_mappings(space, space->maps, tid, now_ns);
    const bool read = read_mappings(space, maps, tid, now_ns);
    fclose(maps);
    return read;
}

static AddressSpace *new_space(Code *code, ProcessId process, ModuleHold *shared)
{
    const AddressSpace space = {code, code_recording(code), process, new_mappings(),
                                .hold = shared ? module_hold_ref(shared)
                                               : module_hold_new(code_modules(code))};
    return g_memdup2(&space, sizeof space);
}

AddressSpace *address_space_new(Code *code, ProcessId process, pid_t pid, const char *program,
                                uint64_t time_ns)
{
    AddressSpace *space = new_space(code, process, NULL);
    space->maps = open_maps(pid);
    space->executable = program ? mapped_code_trim_path(procfs_link("%d/exe", pid)) : NULL;
    space->program = g_strdup(program);
    if (space->maps)
        read_mappings(space, space->maps, pid, time_ns);
    return space;
}

AddressSpace *address_space_new_empty(Code *code)
{
    return new_space(code, NO_ID, NULL);
}

/* Returns the index at which a mapping of that range belongs. */
static guint clear_range(GArray *mappings, uint64_t start, uint64_t end)
{
    guint at = 0;
    while (at < mappings->len && g_array_index(mappings, Mapping, at).start < end) {
        Mapping *old = &g_array_index(mappings, Mapping, at);
        if (old->end > end) {
            Mapping above = *old;
            above.offset += end - above.start;
            above.start = old->end = end;
            g_ref_string_acquire(above.path);
            g_array_insert_val(mappings, at + 1, above);
        } else if (old->start >= start) {
            g_array_remove_index(mappings, at);
        } else {
            old->end = MIN(old->end, start);
            at++;
        }
    }
    return at;
}

void address_space_map(AddressSpace *space, pid_t tid, const MappedCode *code)
{
    const guint at = clear_range(space->mappings, code->start, code->end);
    g_autofree char *path = mapped_code_trim_path(g_strdup(code->path));
    MappedCode trimmed = *code;
    trimmed.path = path;
    if (!mapped_code_is_module(&trimmed))
        return;
    if (code->program) {
        g_free(space->executable);
        g_free(space->program);
        space->executable = g_strdup(path);
        space->program = g_strdup(code->program);
    }
    Mapping mapping = mapping_of(&trimmed);
    find_module(space, tid, &mapping, 0);
    g_array_insert_val(space->mappings, at, mapping);
    introduce_modules(space->mappings);
}

AddressSpace *address_space_fork(const AddressSpace *parent, ProcessId process)
{
    AddressSpace *space = new_space(parent->code, process, parent->hold);
    space->jit = parent->jit;
    if (space->jit)
        space->jit->holds++;
    for (guint i = 0; i < parent->mappings->len; i++) {
        Mapping mapping = g_array_index(parent->mappings, Mapping, i);
        g_ref_string_acquire(mapping.path);
        /* The parent may have loaded and unloaded since it forked. */
        mapping.confirmed = 0;
        g_array_append_val(space->mappings, mapping);
    }
    return space;
}

void address_space_restate(AddressSpace *space, ProcessId process, uint64_t time_ns)
{
    space->process = process;
    for (guint i = space->mappings->len; i-- > 0;)
        if (g_array_index(space->mappings, Mapping, i).unloaded)
            g_array_remove_index(space->mappings, i);
    introduce_modules(space->mappings);
    for (guint i = 0; i < space->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(space->mappings, Mapping, i);
        if (mapping->module)
            write_mapping(space, mapping, time_ns);
    }
}

void address_space_unload(AddressSpace *space, uint64_t address, uint64_t time_ns)
{
    for (guint i = 0; i < space->mappings->len; i++) {
        Mapping *mapping = &g_array_index(space->mappings, Mapping, i);
        if (address >= mapping->start && address < mapping->data.end) {
            mapping->unloaded = true;
            mapping->confirmed = 0;
        }
    }
    trace_writer_add_unmapping(space->recording->writer,
                               &(TraceUnmapping){space->process, address, time_ns});
}

void address_space_free(AddressSpace *space)
{
    if (space->maps)
        fclose(space->maps);
    g_array_unref(space->mappings);
    if (space->jit)
        space->jit->holds--;
    module_hold_unref(space->hold);
    g_free(space->executable);
    g_free(space->program);
    g_free(space);
}

static Location location_of(const Mapping *mapping)
{
    return mapping ? (Location){mapping->path, mapping->module, mapping->bias} : (Location){0};
}

Location address_space_locate(AddressSpace *space, pid_t tid, uint64_t address, uint32_t unloads)
{
    Mapping *mapping = find_mapping(space, address);
    if (!mapping || (unloads && mapping->confirmed != unloads)) {
        mapping = refresh(space, tid) ? find_mapping(space, address) : NULL;
        if (mapping)
            mapping->confirmed = unloads;
    }
    return location_of(mapping);
}

Location address_space_recall(const AddressSpace *space, uint64_t address)
{
    return location_of(find_mapping(space, address));
}

FrameCode address_space_frame_code(const AddressSpace *space, Location at, uint64_t pc,
                                   bool interrupted)
{
    StubOrigin origin;
    if (!at.module || !module_stub_origin(at.module->module, pc - at.bias - !interrupted, &origin))
        return (FrameCode){at, pc - at.bias, .interrupted = interrupted};
    at = address_space_recall(space, origin.address);
    return (FrameCode){at, origin.address - at.bias, .interrupted = true, .is_in_stub = true,
                       origin.pushed};
}

/* This happens if the process exits while it asks, and the answer is then unused. */
static bool has_died(pid_t tid)
{
    g_autofree char *sizes = procfs_read("%d/statm", tid);
    return tid && (sizes ? g_str_has_prefix(sizes, "0 ") : kill(tid, 0) != 0 && errno == ESRCH);
}

/* A runtime maps its jitdump file as code, so that profilers learn of it. */
static int open_jitdump(const AddressSpace *space, pid_t tid)
{
    for (guint i = 0; i < space->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(space->mappings, Mapping, i);
        if (g_pattern_match_simple("*/jit-*.dump", mapping->path))
            return open_file(space, tid, mapping);
    }
    return -1;
}

JitImage *address_space_jit(AddressSpace *space, pid_t tid)
{
    if (space->jit || space->recording->verification.wanted)
        return space->jit;
    Location at = address_space_find_runtime(space, RUNTIME_JVM);
    if (!at.module)
        at = address_space_find_runtime(space, RUNTIME_V8);
    if (!at.module)
        return NULL;
    /* The runtime has mapped that file, and copies of its own code, without the loader. */
    if (space->process != NO_ID)
        refresh(space, tid);
    const JitRuntime runtime = {at.module->module, at.bias, at.module->runtime,
                                open_jitdump(space, tid)};
    return space->jit = jit_table_hold(code_jit(space->code), tid, &runtime);
}

static void note_unreadable(const AddressSpace *space, Location at, const char *effect)
{
    recording_note(space->recording, NOTE_WARNING, "cannot read %s, so %s",
                   at.path ? at.path : "some of the program's code", effect);
}

uint32_t address_space_number_site(AddressSpace *space, uint64_t pc, const Rule *used)
{
    const Location at = address_space_recall(space, pc - 1);
    const UnwindEntry entry = code_unwind_entry(space->code, at.module, pc - at.bias, false);
    if (!at.module)
        note_unreadable(space, at, "its frames have no names");
    else if (!frame_rules_agree(entry.rule, *used))
        recording_note(space->recording, NOTE_WARNING,
                       "the unwind data of %s differs in memory from its file's, so stacks through "
                       "it may be wrong",
                       at.path);
    return entry.number;
}

UnwindEntry address_space_unwind(AddressSpace *space, pid_t tid, const RuleQuestion *question)
{
    const uint64_t address = question->pc - !question->interrupted;
    const bool is_generated = question->unloads == UNLOADS_OF_GENERATED_CODE;
    JitImage *jit = is_generated ? address_space_jit(space, tid) : NULL;
    const Location at = is_generated ? address_space_recall(space, address)
                                     : address_space_locate(space, tid, address, question->unloads);
    if (is_generated && !(at.module && at.module->runtime == RUNTIME_V8))
        return code_generated_entry(space->code, jit, question->pc, question->interrupted);
    if (!at.module && !has_died(tid))
        note_unreadable(space, at, "stacks are cut there");
    const FrameCode own = address_space_frame_code(space, at, question->pc, question->interrupted);
    UnwindEntry entry = code_unwind_entry(space->code, own.at.module, own.pc, own.interrupted);
    entry.rule = frame_rule_after_push(entry.rule, own.pushed);
    return entry;
}

Location address_space_locate_data(const AddressSpace *space, uint64_t address)
{
    for (guint i = 0; i < space->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(space->mappings, Mapping, i);
        if (address >= mapping->data.start && address < mapping->data.end)
            return (Location){module_path(mapping->module->module), mapping->module, mapping->bias};
    }
    return (Location){0};
}

Location address_space_find_runtime(const AddressSpace *space, Runtime runtime)
{
    for (guint i = 0; i < space->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(space->mappings, Mapping, i);
        if (mapping->module && mapping->module->runtime == runtime && !mapping->unloaded)
            return location_of(mapping);
    }
    return (Location){0};
}

GArray *address_space_modules(AddressSpace *space, pid_t tid)
{
    refresh(space, tid);
    return address_space_known_modules(space);
}

GArray *address_space_known_modules(const AddressSpace *space)
{
    GArray *modules = g_array_new(false, false, sizeof(Location));
    Location last = {0};
    for (guint i = 0; i < space->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(space->mappings, Mapping, i);
        if (!mapping->module || (mapping->module == last.module && mapping->bias == last.bias))
            continue;
        last = (Location){module_path(mapping->module->module), mapping->module, mapping->bias};
        g_array_append_val(modules, last);
    }
    return modules;
}
