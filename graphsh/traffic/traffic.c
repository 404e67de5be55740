/* Finds the end behind each descriptor, and lists the transfers. */
#include "graphsh/traffic/traffic.h"
#include "common/cache_place.h"
#include "common/column.h"
#include "common/id_table.h"
#include "graphsh/traffic/matching.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { MAX_SEGMENTS = 128 }; /* the datagrams that the kernel makes of one message */

/* The current call. */
typedef struct {
    Traffic *traffic;
    uint32_t input, id;
    const TraceCall *call;
    ProcessId process;
    uint64_t start_ns, end_ns;
} EndCall;

static void clear_input(void *element)
{
    TraceEnds *input = element;
    gaps_free(input->gaps);
    g_free(input->ends);
}

Traffic *traffic_new(const AddressMap *address_map, uint32_t expected_calls)
{
    Traffic *traffic = g_new(Traffic, 1);
    *traffic = (Traffic){.address_map = address_map,
                         .by_trace = id_table_new(),
                         .inputs = ARRAY_OF(TraceEnds),
                         .ends = ARRAY_OF(EndState),
                         .transfers = column_array_new(Transfer, expected_calls),
                         .by_identity = id_table_new(),
                         .by_address = id_table_new(),
                         .strings = g_string_chunk_new(1 << 12)};
    g_array_set_clear_func(traffic->inputs, clear_input);
    return traffic;
}

void traffic_free(Traffic *traffic)
{
    g_array_unref(traffic->inputs);
    g_array_unref(traffic->ends);
    g_array_unref(traffic->transfers);
    g_hash_table_unref(traffic->by_trace);
    g_hash_table_unref(traffic->by_identity);
    g_hash_table_unref(traffic->by_address);
    g_string_chunk_free(traffic->strings);
    g_free(traffic);
}

bool traffic_same_host(const Trace *a, const Trace *b)
{
    const char *boot_id = trace_host(a)->boot_id;
    return a == b || (boot_id[0] != '\0' && strcmp(boot_id, trace_host(b)->boot_id) == 0);
}

uint32_t traffic_add_trace(Traffic *traffic, const Trace *trace, uint64_t origin_ns)
{
    const uint32_t count = traffic->inputs->len;
    const uint32_t known = id_table_get(traffic->by_trace, (uintptr_t)trace, 0);
    if (known != NO_ID)
        return known;
    id_table_set(traffic->by_trace, (uintptr_t)trace, 0, count);
    const TraceSummary *summary = trace_summary(trace);
    TraceEnds input = {.trace = trace,
                       .origin_ns = origin_ns,
                       .end_ns = origin_ns + summary->end_ns,
                       .gaps = gaps_new(trace, origin_ns),
                       .ends = no_ids_new(summary->descriptors)};
    while (input.host < count && !traffic_same_host(input_at(traffic, input.host)->trace, trace))
        input.host++;
    g_array_append_val(traffic->inputs, input);
    return count;
}

static EndId add_end(const EndCall *use, const TraceDescriptor *descriptor)
{
    const TraceEnds *input = input_at(use->traffic, use->input);
    const EndId id = use->traffic->ends->len;
    const EndState state = {
        .end = {.kind = descriptor->kind,
                .opened_by = NO_ID,
                .peer = NO_ID,
                .local = descriptor->local,
                .remote = ""},
        .input = use->input,
        .host = input->host,
        .pid = trace_process(input->trace, use->process)->pid,
        .network = descriptor->network,
        .first_ns = use->start_ns,
        .last_ns = use->end_ns,
        .socket = id,
        .inbox = id,
        .outbox = NO_ID,
    };
    g_array_append_val(use->traffic->ends, state);
    return id;
}

/* A pipe's two ends have one identity, which leads to the reading end. The other follows it. */
static EndId add_channel(const EndCall *use, const TraceDescriptor *descriptor)
{
    const EndId id = add_end(use, descriptor);
    if (descriptor->kind == CHANNEL_PIPE || descriptor->kind == CHANNEL_EVENTFD) {
        const EndId writing = descriptor->kind == CHANNEL_PIPE ? add_end(use, descriptor) : id;
        end_at(use->traffic, id)->end.peer = writing;
        end_at(use->traffic, writing)->end.peer = end_at(use->traffic, writing)->outbox = id;
    }
    return id;
}

/* A copy made before the bind or connect knows less than the descriptor that made those calls. */
static void learn_addresses(EndState *state, const TraceDescriptor *descriptor)
{
    if (state->end.remote[0] == '\0' && descriptor->local[0] != '\0' &&
        !g_str_has_suffix(descriptor->local, ":0"))
        state->end.local = descriptor->local;
    if (descriptor->remote[0] != '\0')
        state->end.remote = descriptor->remote;
    if (descriptor->peer_identity)
        state->peer_identity = descriptor->peer_identity;
    if (descriptor->peer_pid)
        state->peer_pid = descriptor->peer_pid;
}

/* As trace_find_descriptor(). Calls come back to the same few, so the latest are remembered. */
static uint32_t find_descriptor(const EndCall *use, uint64_t handle)
{
    const Trace *trace = input_at(use->traffic, use->input)->trace;
    RecentDescriptor *recent =
        &use->traffic->recent[cache_place(handle + use->process, RECENT_DESCRIPTOR_BITS)];
    if (recent->trace != trace || recent->process != use->process || recent->handle != handle)
        *recent = (RecentDescriptor){trace, handle, use->process,
                                     trace_find_descriptor(trace, use->process, handle)};
    return recent->index;
}

/* Where a handle's end is kept, or NULL if it is no channel. `is_new` says that the call made it,
 * so that whatever had its identity before is gone. */
static EndId *find_end(const EndCall *use, uint64_t handle, bool is_new)
{
    Traffic *traffic = use->traffic;
    const TraceEnds *input = input_at(traffic, use->input);
    const uint32_t index = find_descriptor(use, handle);
    if (index == NO_ID)
        return NULL;
    EndId *id = &input->ends[index];
    if (*id != NO_ID)
        return id;
    const TraceDescriptor *descriptor = trace_descriptor(input->trace, index);
    if (descriptor->kind < CHANNEL_PIPE || descriptor->kind > CHANNEL_SOCKET)
        return NULL;
    /* A FIFO's inode is its file system's, so it may equal an anonymous pipe's. */
    const bool is_fifo = descriptor->kind == CHANNEL_PIPE && descriptor->local[0] == '/';
    const uint64_t owner = host_key(input->host, is_fifo ? CHANNEL_FILE : descriptor->kind);
    if (descriptor->identity && (!is_new || is_fifo))
        *id = id_table_get(traffic->by_identity, owner, descriptor->identity);
    if (*id == NO_ID) {
        *id = add_channel(use, descriptor);
        end_at(traffic, *id)->created = is_new && !is_fifo;
        id_table_set(traffic->by_identity, owner, descriptor->identity, *id);
    }
    learn_addresses(end_at(traffic, *id), descriptor);
    return id;
}

static EndId end_of(const EndCall *use, uint64_t handle, bool is_new)
{
    const EndId *id = find_end(use, handle, is_new);
    return id ? *id : NO_ID;
}

/* Only its use shows which end of a pipe an inherited descriptor is. */
static EndId directed_end(const EndCall *use, uint64_t handle, bool writes)
{
    EndId *id = find_end(use, handle, false);
    if (!id)
        return NO_ID;
    const End *end = &end_at(use->traffic, *id)->end;
    if (end->kind == CHANNEL_PIPE)
        *id = writes ? MAX(*id, end->peer) : MIN(*id, end->peer);
    return *id;
}

static void set_opening(const EndCall *use, EndId id, Opening opening)
{
    EndState *state = end_at(use->traffic, id);
    state->end.opening = opening;
    state->end.opened_by = use->id;
    /* A datagram socket may have been receiving for long. */
    if (opening == OPENED_BY_ACCEPT || !is_datagram(state->end.kind))
        state->first_ns = opening == OPENED_BY_ACCEPT ? use->end_ns : use->start_ns;
}

static EndId open_pair(const EndCall *use)
{
    const EndId first = end_of(use, use->call->object, true);
    if (first == NO_ID)
        return NO_ID;
    const bool is_pipe = end_at(use->traffic, first)->end.kind == CHANNEL_PIPE;
    const EndId second =
        is_pipe ? directed_end(use, use->call->output, true) : end_of(use, use->call->output, true);
    if (second == NO_ID)
        return first;
    for (int side = 0; side < 2; side++) {
        const EndId id = side ? second : first;
        set_opening(use, id, OPENED_AS_PAIR);
        end_at(use->traffic, id)->created = true;
        if (!is_pipe)
            end_at(use->traffic, id)->end.peer = side ? first : second;
    }
    return first;
}

static EndId accept_end(const EndCall *use)
{
    const EndId listener = end_of(use, use->call->object, false);
    if (listener != NO_ID)
        end_at(use->traffic, listener)->listens = true;
    const EndId id = use->call->output ? end_of(use, use->call->output, true) : NO_ID;
    if (id == NO_ID)
        return NO_ID;
    set_opening(use, id, OPENED_BY_ACCEPT);
    end_at(use->traffic, id)->accept_start_ns = use->start_ns;
    end_at(use->traffic, id)->listener = listener;
    return id;
}

static EndId copy_end(const EndCall *use)
{
    const TraceEnds *input = input_at(use->traffic, use->input);
    const EndId id = end_of(use, use->call->object, false);
    const uint32_t copy = trace_find_descriptor(input->trace, use->process, use->call->output);
    if (id != NO_ID && use->call->output && copy != NO_ID) {
        input->ends[copy] = id;
        learn_addresses(end_at(use->traffic, id), trace_descriptor(input->trace, copy));
    }
    return id;
}

/* The end of a datagram socket for the address that the call names. */
static EndId addressed_end(const EndCall *use, EndId socket)
{
    Traffic *traffic = use->traffic;
    const Trace *trace = input_at(traffic, use->input)->trace;
    const char *address = use->call->output ? trace_find_address(trace, use->call->output) : NULL;
    if (!address || address[0] == '\0' || strcmp(address, end_at(traffic, socket)->end.remote) == 0)
        return socket;
    const uint64_t key = text_key(traffic, address);
    EndId id = id_table_get(traffic->by_address, socket, key);
    if (id == NO_ID) {
        EndState state = *end_at(traffic, socket);
        state.end =
            (End){state.end.kind, OPENED_UNSEEN, NO_ID, NO_ID, state.end.local, .remote = address};
        state.inbox = id = traffic->ends->len;
        state.peer_identity = 0;
        g_array_append_val(traffic->ends, state);
        id_table_set(traffic->by_address, socket, key, id);
    }
    return id;
}

static void note_connect(const EndCall *use, EndId id)
{
    const int64_t result = use->call->result;
    if (end_at(use->traffic, id)->end.opened_by == NO_ID &&
        (result >= 0 || result == -EINPROGRESS || result == -EINTR))
        set_opening(use, id, OPENED_BY_CONNECT);
}

static EndId add_transfer(const EndCall *use, bool writes)
{
    const TraceCall *call = use->call;
    EndId id = directed_end(use, call->object, writes);
    if (id == NO_ID)
        return NO_ID;
    const bool by_message = is_datagram(end_at(use->traffic, id)->end.kind);
    if (by_message)
        id = addressed_end(use, id);
    EndState *state = end_at(use->traffic, id);
    const bool returned = call->flags & CALL_RETURNED;
    if (writes && state->end.kind == CHANNEL_TCP && (call->argument & MSG_FASTOPEN))
        note_connect(use, id);
    if (returned && call->result > 0 && (call->argument & MSG_OOB))
        state->doubt = DOUBT_URGENT_DATA;
    if (!writes && (!returned || (call->argument & (MSG_PEEK | MSG_ERRQUEUE | MSG_OOB))))
        return id;

    Transfer transfer = {.start_ns = use->start_ns,
                         .end_ns = returned ? use->end_ns : UINT64_MAX,
                         .bytes = (uint32_t)CLAMP(call->result, 0, UINT32_MAX),
                         .messages = CLAMP(call->messages, 1, UIO_MAXIOV * MAX_SEGMENTS),
                         .id = use->id,
                         .end = id,
                         .input = use->input,
                         .kind = writes ? TRANSFER_WRITE : TRANSFER_READ};
    /* A read of 0 bytes from a stream may have asked for none, so it shows nothing. */
    if (!writes && call->result == -EAGAIN)
        transfer.kind = TRANSFER_EMPTY;
    else if (returned && (call->result < 0 || (call->result == 0 && !by_message)))
        return id;
    if (transfer.kind == TRANSFER_READ && by_message && state->end.remote[0] == '\0')
        state->reads_unnamed = true;
    g_array_append_val(use->traffic->transfers, transfer);
    return id;
}

static EndId use_end(const EndCall *use, Role role)
{
    const TraceCall *call = use->call;
    switch (role) {
    case ROLE_OPEN:
        return call->output ? end_of(use, call->output, true) : NO_ID;
    case ROLE_OPEN_PAIR:
        return call->output ? open_pair(use) : NO_ID;
    case ROLE_ACCEPT:
        return accept_end(use);
    case ROLE_DUP:
        return copy_end(use);
    case ROLE_SEND:
    case ROLE_RECEIVE:
        return add_transfer(use, role == ROLE_SEND);
    default:
        break;
    }
    const EndId id = end_of(use, call->object, false);
    if (id == NO_ID)
        return NO_ID;
    if (role == ROLE_LISTEN && call->result == 0)
        end_at(use->traffic, id)->listens = true;
    if (role == ROLE_CONNECT)
        note_connect(use, id);
    return id;
}

EndId traffic_add_call(Traffic *traffic, uint32_t trace, const TraceCall *call, uint32_t id)
{
    TraceEnds *input = input_at(traffic, trace);
    const Role role = trace_boundary(input->trace, call->boundary)->role;
    if (!traffic_heeds(role))
        return NO_ID;
    const EndCall use = {.traffic = traffic,
                         .input = trace,
                         .id = id,
                         .call = call,
                         .process = trace_thread(input->trace, call->thread)->process,
                         .start_ns = input->origin_ns + call->start_ns,
                         .end_ns = input->origin_ns + call->end_ns};
    input->last_start_ns = MAX(input->last_start_ns, use.start_ns);
    const EndId end = use_end(&use, role);
    if (end != NO_ID)
        end_at(traffic, end)->last_ns = MAX(end_at(traffic, end)->last_ns, use.end_ns);
    return end;
}

void traffic_finish(Traffic *traffic, GArray *ends, GArray *deliveries)
{
    connections_pair(traffic);
    datagrams_route(traffic);
    flows_match(traffic, deliveries);
    for (EndId id = 0; id < traffic->ends->len; id++)
        g_array_append_val(ends, end_at(traffic, id)->end);
}

bool traffic_has_given_up(const Traffic *traffic)
{
    return traffic->has_given_up;
}

Doubt traffic_doubt(const Traffic *traffic, EndId id)
{
    return end_at(traffic, id)->doubt;
}
