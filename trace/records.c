/* Reads every record but events. Fields are read in statements of their own, because C gives the
 * parts of an initialiser no order. */
#include "common/id_table.h"
#include "trace/keeping.h"
#include "trace/window.h"

#include <string.h>

static const char *read_string(Loader *loader, Bytes *in)
{
    Bytes span = bytes_span(in);
    size_t length = bytes_left(&span);
    if (length > MAX_STRING_BYTES || !loader_spend(loader, 3 * length))
        length = bytes_reject(in);
    if (length == 0)
        return "";
    g_autofree char *text = g_utf8_make_valid((const char *)span.at, (gssize)length);
    return g_string_chunk_insert(loader->trace->strings, text);
}

static uint64_t read_time(Loader *loader, Bytes *in)
{
    uint64_t time_ns = bytes_number(in);
    loader_saw_time(loader, time_ns);
    return time_ns;
}

static bool load_host(Loader *loader, Bytes *in)
{
    TraceHost *host = &loader->trace->host;
    host->name = read_string(loader, in);
    host->boot_id = read_string(loader, in);
    host->monotonic_ns = bytes_number(in);
    host->realtime_ns = bytes_number(in);
    host->groups = bytes_u32(in);
    return !in->bad;
}

static bool load_process(Loader *loader, Bytes *in)
{
    GArray *processes = loader->trace->processes;
    ProcessEntry entry = {0};
    entry.process.pid = bytes_u32(in);
    entry.process.origin = bytes_enum(in, ORIGIN_ATTACH, ORIGIN_START);
    entry.process.parent = bytes_optional_id(in, processes->len);
    entry.process.program = read_string(loader, in);
    entry.process.start_ns = read_time(loader, in);
    return !in->bad && loader_append(loader, processes, &entry);
}

static bool load_process_end(Loader *loader, Bytes *in)
{
    ProcessId process = bytes_below(in, loader->trace->processes->len);
    uint64_t end_ns = read_time(loader, in);
    if (in->bad)
        return false;
    AT(loader->trace->processes, ProcessEntry, process)->end_ns = end_ns;
    return true;
}

static bool load_thread(Loader *loader, Bytes *in)
{
    ThreadEntry entry = {.creator = NO_ID, .routine = NO_ID};
    entry.thread.process = bytes_below(in, loader->trace->processes->len);
    entry.thread.tid = bytes_u32(in);
    entry.thread.handle = bytes_number(in);
    entry.thread.birth = bytes_number(in);
    entry.thread.start_ns = read_time(loader, in);
    return !in->bad && loader_append(loader, loader->trace->threads, &entry);
}

static bool load_carried_thread(Loader *loader, Bytes *in)
{
    if (!window_load_thread_id(loader, in) || !load_thread(loader, in))
        return false;
    loader->window->thread_count++;
    return true;
}

static bool load_thread_state(Loader *loader, Bytes *in)
{
    ThreadId thread = loader_read_thread(loader, in);
    uint64_t flags = bytes_number(in);
    const char *name = read_string(loader, in);
    uint64_t cpu_ns = bytes_number(in);
    uint64_t end_ns = read_time(loader, in);
    if (in->bad)
        return false;
    TraceThreadState *state = &AT(loader->trace->threads, ThreadEntry, thread)->state;
    state->name = flags & STATE_NAMED ? name : state->name;
    state->exited |= (flags & STATE_EXITED) != 0;
    state->has_all_cpu |= (flags & STATE_ALL_CPU) != 0;
    state->cpu_ns = cpu_ns ? cpu_ns : state->cpu_ns;
    state->end_ns = end_ns ? end_ns : state->end_ns;
    return true;
}

static bool load_routine(Loader *loader, Bytes *in)
{
    ThreadId thread = loader_read_thread(loader, in);
    SiteId site = bytes_below(in, loader->trace->sites->len);
    if (!in->bad)
        AT(loader->trace->threads, ThreadEntry, thread)->routine = site;
    return !in->bad;
}

static bool load_module(Loader *loader, Bytes *in)
{
    TraceModule module;
    module.name = read_string(loader, in);
    module.path = read_string(loader, in);
    module.build_id = read_string(loader, in);
    return !in->bad && loader_append(loader, loader->trace->modules, &module);
}

static bool load_mapping(Loader *loader, Bytes *in)
{
    TraceMapping mapping;
    mapping.process = bytes_below(in, loader->trace->processes->len);
    mapping.module = bytes_below(in, loader->trace->modules->len);
    mapping.start = bytes_number(in);
    mapping.end = bytes_number(in);
    mapping.bias = bytes_number(in);
    mapping.time_ns = read_time(loader, in);
    return !in->bad && loader_append(loader, loader->trace->mappings, &mapping);
}

static bool load_function(Loader *loader, Bytes *in)
{
    TraceFunction function = {0};
    function.name = read_string(loader, in);
    function.source = bytes_enum(in, NAMED_BY_RUNTIME, NAMED_BY_HEDDLE);
    function.module = bytes_optional_id(in, loader->trace->modules->len);
    function.address = bytes_number(in);
    function.file = read_string(loader, in);
    if (bytes_left(in)) {
        function.file_source = bytes_enum(in, FILE_BY_NEIGHBOURS, FILE_BY_NEIGHBOURS);
        function.hint.kind = bytes_enum(in, HINT_REACHES, HINT_NONE);
        const char *text = read_string(loader, in);
        function.hint.text = function.hint.kind ? text : NULL;
    }
    return !in->bad && loader_append(loader, loader->trace->functions, &function);
}

static bool load_boundary(Loader *loader, Bytes *in)
{
    TraceBoundary boundary;
    boundary.function = bytes_optional_id(in, loader->trace->functions->len);
    boundary.role = bytes_enum(in, ROLE_COUNT - 1, ROLE_OTHER);
    boundary.groups = bytes_u32(in);
    boundary.flags = bytes_u32(in);
    if (boundary.function == NO_ID && boundary.role != ROLE_SAMPLE &&
        boundary.role != ROLE_FUNCTION)
        return false;
    return !in->bad && loader_append(loader, loader->trace->boundaries, &boundary);
}

static bool load_boundary_name(Loader *loader, Bytes *in)
{
    BoundaryId boundary = bytes_below(in, loader->trace->boundaries->len);
    FunctionId function = bytes_below(in, loader->trace->functions->len);
    if (in->bad || trace_boundary(loader->trace, boundary)->role == ROLE_SAMPLE)
        return false;
    AT(loader->trace->boundaries, TraceBoundary, boundary)->function = function;
    return true;
}

static bool load_site(Loader *loader, Bytes *in)
{
    LoadedSite site = {.callee = NO_ID};
    site.module = bytes_optional_id(in, loader->trace->modules->len);
    site.address = bytes_number(in);
    site.function = bytes_below(in, loader->trace->functions->len);
    return !in->bad && loader_append(loader, loader->trace->sites, &site);
}

static bool load_site_name(Loader *loader, Bytes *in)
{
    SiteId id = bytes_below(in, loader->trace->sites->len);
    FunctionId callee = bytes_optional_id(in, loader->trace->functions->len);
    uint32_t count = bytes_below(in, MAX_SITE_FRAMES + 1);
    uint32_t first = loader->trace->site_frames->len;
    for (uint32_t i = 0; i < count; i++) {
        TraceSiteFrame frame;
        frame.function = bytes_below(in, loader->trace->functions->len);
        frame.flags = bytes_u32(in) & (FRAME_INLINED | FRAME_RECOVERED | FRAME_LINKER);
        frame.instance = bytes_number(in);
        frame.file = read_string(loader, in);
        frame.line = bytes_u32(in);
        if (in->bad || !loader_append(loader, loader->trace->site_frames, &frame))
            return false;
    }
    if (in->bad)
        return false;
    LoadedSite *site = AT(loader->trace->sites, LoadedSite, id);
    *site = (LoadedSite){site->module, site->address, site->function, callee, first, count};
    return true;
}

static bool load_stack(Loader *loader, Bytes *in)
{
    StackId id = loader->stacks->len;
    uint32_t distance = bytes_below(in, (uint64_t)id + 1);
    SiteId site = bytes_below(in, loader->trace->sites->len);
    if (in->bad || distance == 0)
        return false;
    Stack stack = {id - distance, site, AT(loader->stacks, Stack, id - distance)->cut};
    return loader_append(loader, loader->stacks, &stack);
}

/* Appends the element, or with a key seen before, puts it in the place of the earlier one. */
static bool store_by_key(Loader *loader, GArray *array, GHashTable *table, uint64_t first,
                         uint64_t second, const void *element)
{
    uint32_t index = id_table_get(table, first, second);
    if (index != NO_ID) {
        size_t size = g_array_get_element_size(array);
        memcpy(array->data + index * size, element, size);
        return true;
    }
    if (!loader_spend(loader, ID_TABLE_ENTRY_BYTES) || !loader_append(loader, array, element))
        return false;
    id_table_set(table, first, second, array->len - 1);
    return true;
}

static bool load_descriptor(Loader *loader, Bytes *in)
{
    Trace *trace = loader->trace;
    TraceDescriptor descriptor;
    descriptor.process = bytes_below(in, trace->processes->len);
    descriptor.handle = bytes_number(in);
    descriptor.kind = bytes_enum(in, CHANNEL_EPOLL, CHANNEL_OTHER);
    descriptor.identity = bytes_number(in);
    descriptor.peer_identity = bytes_number(in);
    descriptor.peer_pid = bytes_u32(in);
    descriptor.local = read_string(loader, in);
    descriptor.remote = read_string(loader, in);
    descriptor.network = bytes_left(in) ? bytes_number(in) : 0;
    return !in->bad && store_by_key(loader, trace->descriptors, trace->descriptor_by_handle,
                                    descriptor.process, descriptor.handle, &descriptor);
}

static bool load_address(Loader *loader, Bytes *in)
{
    Trace *trace = loader->trace;
    uint64_t key = bytes_number(in);
    const char *address = read_string(loader, in);
    return !in->bad &&
           store_by_key(loader, trace->addresses, trace->address_by_key, key, 0, &address);
}

static bool load_unmapping(Loader *loader, Bytes *in)
{
    TraceUnmapping unmapping;
    unmapping.process = bytes_below(in, loader->trace->processes->len);
    unmapping.address = bytes_number(in);
    unmapping.time_ns = read_time(loader, in);
    return !in->bad && loader_append(loader, loader->trace->unmappings, &unmapping);
}

static bool load_memory(Loader *loader, Bytes *in)
{
    TraceMemory memory;
    memory.process = bytes_below(in, loader->trace->processes->len);
    memory.time_ns = bytes_number(in);
    memory.start = bytes_number(in);
    memory.end = bytes_number(in);
    memory.kind = bytes_enum(in, MEMORY_UNIDENTIFIED, MEMORY_UNIDENTIFIED);
    memory.device = bytes_number(in);
    memory.inode = bytes_number(in);
    memory.created_ns = bytes_number(in);
    memory.offset = bytes_number(in);
    memory.path = read_string(loader, in);
    return !in->bad && memory.start < memory.end &&
           loader_append(loader, loader->trace->memories, &memory);
}

static bool load_variable(Loader *loader, Bytes *in)
{
    Trace *trace = loader->trace;
    TraceVariable variable;
    variable.module = bytes_below(in, trace->modules->len);
    variable.address = bytes_number(in);
    variable.name = read_string(loader, in);
    return !in->bad && store_by_key(loader, trace->variables, trace->variable_by_place,
                                    variable.module, variable.address, &variable);
}

static bool load_lock_name(Loader *loader, Bytes *in)
{
    Trace *trace = loader->trace;
    const BoundaryId boundary = bytes_below(in, trace->boundaries->len);
    const uint64_t argument = bytes_number(in);
    const char *name = read_string(loader, in);
    return !in->bad && store_by_key(loader, trace->lock_names, trace->lock_name_by_argument,
                                    boundary, argument, &name);
}

static bool load_pointer(Loader *loader, Bytes *in)
{
    Trace *trace = loader->trace;
    uint64_t serial = bytes_number(in);
    TracePointer pointer;
    pointer.process = bytes_below(in, trace->processes->len);
    pointer.address = bytes_number(in);
    pointer.name = read_string(loader, in);
    pointer.first_ns = bytes_number(in);
    pointer.last_ns = bytes_number(in);
    pointer.is_class = bytes_left(in) && bytes_number(in);
    return !in->bad &&
           store_by_key(loader, trace->pointers, trace->pointer_by_serial, serial, 0, &pointer);
}

static bool load_gap(Loader *loader, Bytes *in)
{
    TraceGap gap;
    gap.thread = loader_read_thread(loader, in);
    gap.start_ns = read_time(loader, in);
    gap.end_ns = read_time(loader, in);
    gap.lost = bytes_number(in);
    if (in->bad || !loader_covers(loader, gap.start_ns, gap.end_ns))
        return !in->bad;
    if (!loader_append(loader, loader->trace->gaps, &gap))
        return false;
    uint64_t *lost = &loader->trace->summary.lost;
    *lost += MIN(gap.lost, UINT64_MAX - *lost);
    return true;
}

static bool load_stall(Loader *loader, Bytes *in)
{
    TraceStall stall;
    stall.thread = loader_read_thread(loader, in);
    stall.start_ns = read_time(loader, in);
    stall.end_ns = read_time(loader, in);
    while (!in->bad && (!loader_covers(loader, stall.start_ns, stall.end_ns) ||
                        loader_append(loader, loader->trace->stalls, &stall))) {
        if (in->at == in->end)
            return true;
        stall.start_ns = stall.end_ns + UINT64_C(1000) * bytes_below(in, UINT32_MAX);
        stall.end_ns = stall.start_ns + UINT64_C(1000) * bytes_below(in, UINT32_MAX);
    }
    return false;
}

static bool load_cpu_span(Loader *loader, Bytes *in)
{
    TraceCpuSpan span;
    span.thread = loader_read_thread(loader, in);
    span.start_ns = read_time(loader, in);
    span.end_ns = read_time(loader, in);
    span.off_ns = bytes_number(in);
    span.switches = bytes_number(in) & (SWITCH_BLOCKED | SWITCH_PREEMPTED);
    return !in->bad && span.start_ns <= span.end_ns && span.off_ns <= span.end_ns - span.start_ns &&
           (!loader_covers(loader, span.start_ns, span.end_ns) ||
            loader_append(loader, loader->trace->cpu_spans, &span));
}

static bool load_turn(Loader *loader, Bytes *in)
{
    TraceTurn turn;
    turn.goroutine = loader_read_thread(loader, in);
    turn.tid = bytes_u32(in);
    turn.start_ns = bytes_number(in);
    turn.end_ns = turn.start_ns + bytes_number(in);
    turn.root = bytes_below(in, loader->trace->functions->len);
    return !in->bad && turn.start_ns <= turn.end_ns &&
           (!loader_covers(loader, turn.start_ns, turn.end_ns) ||
            loader_append(loader, loader->trace->turns, &turn));
}

static bool load_note(Loader *loader, Bytes *in)
{
    TraceNote note;
    note.kind = bytes_enum(in, NOTE_REMARK, NOTE_WARNING);
    note.time_ns = read_time(loader, in);
    note.text = read_string(loader, in);
    return !in->bad && loader_append(loader, loader->trace->notes, &note);
}

static bool load_sampling(Loader *loader, Bytes *in)
{
    TraceSampling sampling;
    sampling.period_ns = bytes_u32(in);
    sampling.stack_bytes = bytes_number(in);
    sampling.lost = bytes_number(in);
    sampling.throttled = bytes_number(in);
    sampling.in_shim = bytes_number(in);
    sampling.cpu_ns = bytes_number(in);
    sampling.stand_ins = bytes_number(in);
    if (!in->bad)
        loader->trace->sampling = sampling;
    return !in->bad;
}

static bool load_life(Loader *loader, Bytes *in)
{
    GArray *lives = loader->trace->lives;
    const LifeId id = bytes_optional_id(in, lives->len);
    TraceLife life;
    life.image = bytes_optional_id(in, MIN(id, lives->len));
    life.number = bytes_u32(in);
    life.origin = bytes_enum(in, ORIGIN_ATTACH, ORIGIN_START);
    life.parent = bytes_optional_id(in, MIN(id, lives->len));
    life.name = read_string(loader, in);
    life.start_ns = read_time(loader, in);
    life.end_ns = read_time(loader, in);
    if (in->bad || (life.image != NO_ID && AT(lives, TraceLife, life.image)->image != NO_ID))
        return false;
    if (id == NO_ID)
        return loader_append(loader, lives, &life);
    if (life.image != AT(lives, TraceLife, id)->image)
        return false;
    *AT(lives, TraceLife, id) = life;
    return true;
}

static bool load_sample(Loader *loader, Bytes *in)
{
    Trace *trace = loader->trace;
    TraceSample sample;
    sample.thread = bytes_below(in, trace->lives->len);
    const uint64_t last_ns =
        trace->samples->len ? trace_sample(trace, trace->samples->len - 1)->time_ns : 0;
    sample.time_ns = loader->sample_ns += bytes_number(in);
    const StackId stack = bytes_below(in, loader->stacks->len);
    sample.frame = stack == STACK_WHOLE ? STACK_CUT : stack;
    if (in->bad || sample.time_ns < last_ns ||
        AT(trace->lives, TraceLife, sample.thread)->image == NO_ID)
        return false;
    loader_saw_time(loader, sample.time_ns);
    if (!loader_covers(loader, sample.time_ns, sample.time_ns))
        return true;
    trace->summary.cut_samples += AT(loader->stacks, Stack, sample.frame)->cut;
    return loader_append(loader, trace->samples, &sample);
}

static bool load_message_type(Loader *loader, Bytes *in)
{
    MessageType type;
    type.kind = (uint8_t)bytes_enum(in, MESSAGE_ONE_WAY, MESSAGE_CONTROL);
    type.flags = (uint8_t)bytes_number(in);
    type.protocol = read_string(loader, in);
    type.operation = read_string(loader, in);
    type.status = read_string(loader, in);
    return !in->bad && loader_append(loader, loader->trace->message_types, &type);
}

static bool load_messages(Loader *loader, Bytes *in)
{
    Trace *trace = loader->trace;
    LoadedMessage message = {0};
    while (bytes_left(in) > 0) {
        message.type = bytes_below(in, trace->message_types->len);
        message.first_call += (CallId)unzigzag(bytes_number(in));
        message.last_call = message.first_call + (CallId)unzigzag(bytes_number(in));
        message.start = bytes_u32(in);
        message.bytes = bytes_number(in);
        message.exchange += unzigzag(bytes_number(in));
        message.content = bytes_u32(in);
        if (in->bad || !loader_append(loader, trace->messages, &message))
            return false;
    }
    return true;
}

static bool load_unrecorded_send(Loader *loader, Bytes *in)
{
    TraceUnrecordedSend send = {.call = bytes_u32(in)};
    send.bytes = bytes_number(in);
    return !in->bad && loader_append(loader, loader->trace->unrecorded_sends, &send);
}

static bool load_arrival(Loader *loader, Bytes *in)
{
    TraceArrival arrival = {.call = bytes_u32(in)};
    const uint64_t earliest_us = unzigzag(bytes_number(in));
    arrival.earliest_ns = (int64_t)(earliest_us * 1000);
    arrival.latest_ns = (int64_t)((earliest_us + bytes_u32(in)) * 1000);
    return !in->bad && loader_append(loader, loader->trace->arrivals, &arrival);
}

static bool load_events(Loader *loader, Bytes *in)
{
    return calls_load(loader->calls, in);
}

static bool load_section(Loader *loader, Bytes *in)
{
    const SectionStart start = section_start_read(in);
    if (in->bad)
        return false;
    if (!loader->has_timed_records)
        window_enter(loader, &start);
    loader_saw_time(loader, start.latest_ns);
    window_sift(loader);
    loader->first_set = loader->trace->context_sets->len;
    loader->sample_ns = 0;
    calls_begin_section(loader->calls);
    return true;
}

static bool load_stop(Loader *loader, Bytes *in)
{
    g_autofree char *text = g_strconcat("recording stopped early: ", read_string(loader, in), NULL);
    loader->trace->summary.damage = g_string_chunk_insert(loader->trace->strings, text);
    return !in->bad;
}

static bool load_end(Loader *loader, Bytes *in)
{
    read_time(loader, in);
    if (bytes_left(in))
        loader->trace->calls_end_ns = bytes_number(in);
    loader->trace->summary.complete = !in->bad;
    return !in->bad;
}

static const struct {
    bool (*load)(Loader *, Bytes *);
    Keeping keeping;
} RECORDS[RECORD_TYPES] = {
    [RECORD_HOST] = {load_host, KEEP_ALWAYS},
    [RECORD_PROCESS] = {load_process, KEEP_ALWAYS},
    [RECORD_PROCESS_END] = {load_process_end, KEEP_ALWAYS},
    [RECORD_THREAD] = {load_thread, KEEP_WITH_THREAD},
    [RECORD_THREAD_STATE] = {load_thread_state, KEEP_WITH_THREAD},
    [RECORD_MODULE] = {load_module, KEEP_ALWAYS},
    [RECORD_MAPPING] = {load_mapping, KEEP_ALWAYS},
    [RECORD_FUNCTION] = {load_function, KEEP_ALWAYS},
    [RECORD_BOUNDARY] = {load_boundary, KEEP_ALWAYS},
    [RECORD_BOUNDARY_NAME] = {load_boundary_name, KEEP_ALWAYS},
    [RECORD_SITE] = {load_site, KEEP_ALWAYS},
    [RECORD_SITE_NAME] = {load_site_name, KEEP_ALWAYS},
    [RECORD_STACK] = {load_stack, KEEP_ALWAYS},
    [RECORD_DESCRIPTOR] = {load_descriptor, KEEP_WITH_DESCRIPTOR},
    [RECORD_ADDRESS] = {load_address, KEEP_ALWAYS},
    [RECORD_GAP] = {load_gap, KEEP_IN_SECTION},
    [RECORD_STALL] = {load_stall, KEEP_IN_SECTION},
    [RECORD_CPU_SPAN] = {load_cpu_span, KEEP_IN_SECTION},
    [RECORD_ROUTINE] = {load_routine, KEEP_WITH_THREAD},
    [RECORD_NOTE] = {load_note, KEEP_ALWAYS},
    [RECORD_EVENTS] = {load_events, KEEP_IN_SECTION},
    [RECORD_STOP] = {load_stop, KEEP_ALWAYS},
    [RECORD_END] = {load_end, KEEP_ALWAYS},
    [RECORD_UNMAPPING] = {load_unmapping, KEEP_ALWAYS},
    [RECORD_MEMORY] = {load_memory, KEEP_ALWAYS},
    [RECORD_VARIABLE] = {load_variable, KEEP_ALWAYS},
    [RECORD_POINTER] = {load_pointer, KEEP_ALWAYS},
    [RECORD_LOCK_NAME] = {load_lock_name, KEEP_ALWAYS},
    [RECORD_SAMPLING] = {load_sampling, KEEP_ALWAYS},
    [RECORD_LIFE] = {load_life, KEEP_ALWAYS},
    [RECORD_POINTER_SET] = {contexts_load_set, KEEP_IN_SECTION},
    [RECORD_CONTEXTS] = {contexts_load_calls, KEEP_IN_SECTION},
    [RECORD_SAMPLE] = {load_sample, KEEP_IN_SECTION},
    [RECORD_TURN] = {load_turn, KEEP_IN_SECTION},
    [RECORD_MESSAGE_TYPE] = {load_message_type, KEEP_ALWAYS},
    [RECORD_MESSAGES] = {load_messages, KEEP_IN_SECTION},
    [RECORD_ARRIVAL] = {load_arrival, KEEP_IN_SECTION},
    [RECORD_UNRECORDED_SEND] = {load_unrecorded_send, KEEP_IN_SECTION},
    [RECORD_SECTION] = {load_section, KEEP_IN_SECTION},
    [RECORD_CARRIED_THREAD] = {load_carried_thread, KEEP_IN_SECTION},
    [RECORD_CARRIED_CALL] = {window_load_call, KEEP_IN_SECTION},
};

Keeping record_keeping(RecordType type)
{
    return RECORDS[type].keeping;
}

bool records_load(Loader *loader, Bytes chunk)
{
    while (bytes_left(&chunk) > 0) {
        uint64_t type = bytes_number(&chunk);
        Bytes fields = bytes_span(&chunk);
        if (chunk.bad)
            return false;
        if (type >= RECORD_TYPES || !RECORDS[type].load)
            continue;
        loader->lacks_thread = false;
        if (!RECORDS[type].load(loader, &fields) && !loader->lacks_thread)
            return false;
        loader->has_timed_records |= RECORDS[type].keeping != KEEP_ALWAYS;
    }
    return true;
}
