/* Calls that make, change and close descriptors. */
#include "preload/sockets.h"

#include "preload/kernel.h"
#include "preload/record.h"
#include "preload/stdio_hooks.h"

static void take_pointers(const Call *call, Descriptor descriptor)
{
    if (!call->takes_pointers)
        return;
    if (descriptor.accepted && call->receives)
        context_pointers_at_request(call->frame, call->stack);
    else if (descriptor.kind >= FD_STREAM && !descriptor.accepted)
        context_pointers_at_outward_call(call->frame, call->stack);
    else if (descriptor.kind >= FD_PIPE && !call->receives)
        context_pointers_at_output(call->frame, call->stack);
}

HOT Descriptor call_enter_on_fd(Call *call)
{
    if (!thread_is_ready())
        shim_start();
    if (!watching(call->groups) || !(thread_is_ready() || thread_join_for_call()))
        return (Descriptor){0};
    const Descriptor descriptor = descriptor_get(call->entry.fd);
    if (descriptor.kind == FD_STREAM)
        stdio_note_socket();
    /* Where a sandbox hides what the descriptor is, the call may belong to either group. */
    if (call->groups == WATCH_IO && (descriptor.kind || descriptor_is_visible(call->entry.fd)))
        call->groups = descriptor_group(descriptor.kind);
    if (call_begin(call)) {
        take_pointers(call, descriptor);
        call_enter(call, descriptor.handle, call->entry.argument);
    }
    return descriptor;
}

static bool is_accept(const Call *call)
{
    return call->id == ID_accept || call->id == ID_accept4;
}

static long finish_opening(const Call *call, DescriptorKind kind)
{
    const long returned = call_real(call);
    const int64_t result = call_result(call, returned);
    if (call_is_open(call)) {
        const DescriptorHint hint = {.kind = kind, .accepted = is_accept(call)};
        call_exit(call, result < 0 ? 0 : descriptor_opened((int)result, hint).handle, result);
    }
    return returned;
}

long record_open(Call *call)
{
    call_begin_and_enter(call);
    const bool is_epoll = call->id == ID_epoll_create || call->id == ID_epoll_create1;
    return finish_opening(call, is_epoll ? FD_EPOLL : call->id == ID_eventfd ? FD_EVENTFD : 0);
}

long record_open_pair(Call *call)
{
    const bool recorded = call_begin(call);
    const long returned = call_real(call);
    if (!recorded)
        return returned;
    const int64_t result = call_result(call, returned);
    const int *pair = call_pointer(call, call->detail);
    uint64_t handles[2] = {0, 0};
    for (int end = 0; end < 2 && result == 0; end++) {
        const int *peer = call->id == ID_socketpair ? &pair[1 - end] : NULL;
        handles[end] = descriptor_opened(pair[end], (DescriptorHint){.peer_fd = peer}).handle;
    }
    call_enter(call, handles[0], 0);
    call_exit(call, handles[1], result);
    return returned;
}

/* It waits for the collector a last time, which then copies the pointers to the process's locks. */
static void become_server(const Call *call)
{
    if (atomic_exchange(&shim.is_server, true))
        return;
    HOLD_SIGNALS;
    if (call_is_open(call))
        ring_await_collector();
}

long record_bind(Call *call)
{
    call_enter_on_fd(call);
    const long returned = call_finish(call);
    if (call->id == ID_listen)
        become_server(call);
    if ((int)returned == 0 && call_is_open(call))
        descriptor_changed(call->entry.fd, (DescriptorHint){0});
    return returned;
}

long record_connect(Call *call)
{
    call_enter_on_fd(call);
    const long returned = call_finish(call);
    const int64_t result = call_result(call, returned);
    if ((result == 0 || result == -EINPROGRESS || result == -EINTR) && call_is_open(call))
        descriptor_changed(call->entry.fd,
                           (DescriptorHint){.remote = call_pointer(call, 1),
                                            .remote_size = (uint32_t)call->arguments[2]});
    return returned;
}

long record_derive(Call *call)
{
    /* A service manager may have listened for it. */
    if (is_accept(call) && !RELAXED(shim.is_server))
        shim.is_server = true;
    return finish_opening(call, call_enter_on_fd(call).kind);
}

long record_dup_onto(Call *call)
{
    const unsigned replaced = (unsigned)call->arguments[1];
    const long returned = record_derive(call);
    if ((int)returned >= 0 && !call->entered)
        descriptors_forget(replaced, replaced);
    /* A server that forks may put its client on standard input, as inetd does. */
    if (returned == 0 && call->entered)
        stdio_note_descriptor(0);
    return returned;
}

HOT long record_use(Call *call)
{
    call_enter_on_fd(call);
    return call_finish(call);
}

HOT long record_plain(Call *call)
{
    call_begin_and_enter(call);
    return call_finish(call);
}

/* Forgotten first: once it is closed, another thread may be given the number. */
HOT long record_close(Call *call)
{
    call_enter_on_fd(call);
    descriptors_forget((unsigned)call->entry.fd, (unsigned)call->entry.fd);
    return call_finish(call);
}
