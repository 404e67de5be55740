#include "preload/descriptors.h"

#include "preload/datagrams.h"
#include "preload/kernel.h"
#include "preload/own_memory.h"
#include "preload/ring.h"
#include "preload/sandbox.h"
#include "preload/text.h"
#include "preload/thread.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { FDS_PER_PAGE = 8192, MAX_PAGES = 2048 };

typedef struct {
    uint32_t serial;
    uint8_t kind; /* FD_UNKNOWN if the entry is empty */
    bool unbound : 1, accepted : 1;
    uint16_t described_in; /* the number of the trace that has it, or 0 */
} FdEntry;
typedef _Atomic FdEntry FdTablePage[FDS_PER_PAGE];

HOT_DATA static _Atomic(FdTablePage *) first_page;
static _Atomic(FdTablePage *) later_pages[MAX_PAGES - 1];
static _Atomic uint32_t last_serial;
static _Atomic bool may_segment;

INLINE _Atomic(FdTablePage *) *page_at(size_t index)
{
    return LIKELY(index == 0) ? &first_page : &later_pages[index - 1];
}

__attribute__((noinline)) static FdTablePage *add_page(unsigned index)
{
    FdTablePage *page = NULL, *fresh = own_memory_map(sizeof *fresh);
    if (!fresh)
        return NULL;
    if (KERNEL(madvise, fresh, sizeof *fresh, MADV_WIPEONFORK) == 0 &&
        atomic_compare_exchange_strong(page_at(index), &page, fresh))
        return fresh;
    KERNEL(munmap, fresh, sizeof *fresh);
    return page;
}

INLINE _Atomic FdEntry *entry_of(int fd)
{
    const unsigned index = (unsigned)fd / FDS_PER_PAGE;
    if (index >= MAX_PAGES)
        return NULL;
    FdTablePage *page = *page_at(index) ?: add_page(index);
    return page ? &(*page)[(unsigned)fd % FDS_PER_PAGE] : NULL;
}

static uint16_t this_trace(void)
{
    return (uint16_t)(RELAXED(shim.region->trace_number) | 0x8000);
}

static Descriptor descriptor_of(int fd, FdEntry entry)
{
    return (Descriptor){(uint64_t)entry.serial << 32 | (uint32_t)fd, entry.kind, entry.accepted};
}

int descriptor_segment_bytes(int fd)
{
    int bytes = 0;
    socklen_t size = sizeof bytes;
    return KERNEL(getsockopt, fd, SOL_UDP, UDP_SEGMENT, &bytes, &size) == 0 ? bytes : -1;
}

bool descriptors_may_segment(void)
{
    return RELAXED(may_segment);
}

void descriptors_expect_segments(void)
{
    may_segment = true;
}

static void look_at_socket(int fd, const DescriptorHint *hint, DescriptorNote *note)
{
    int type = 0;
    socklen_t size = sizeof type;
    KERNEL(getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &size);
    note->kind = type == SOCK_STREAM ? FD_STREAM : FD_DATAGRAM;
    if (type == SOCK_DGRAM && descriptor_segment_bytes(fd) > 0)
        descriptors_expect_segments();
    size = sizeof note->network;
    KERNEL(getsockopt, fd, SOL_SOCKET, SO_NETNS_COOKIE, &note->network, &size);
    note->local.size = note->remote.size = sizeof note->local.largest;
    if (KERNEL(getsockname, fd, &note->local.any, &note->local.size) != 0)
        note->local.size = 0;
    if (KERNEL(getpeername, fd, &note->remote.any, &note->remote.size) != 0) {
        note->remote.size =
            hint->remote_size <= sizeof note->remote.largest ? hint->remote_size : 0;
        bytes_copy(&note->remote.any, hint->remote, note->remote.size);
    }
    struct ucred peer = {0};
    size = sizeof peer;
    if (note->local.any.sa_family == AF_UNIX && note->remote.size)
        KERNEL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    note->peer_pid = peer.pid;
}

/* Not inlined, so that its buffers are gone before the deeper calls that follow. */
__attribute__((noinline)) static void look_at(int fd, const DescriptorHint *hint,
                                              DescriptorNote *note)
{
    union {
        struct stat file;
        struct statfs system;
    } status = {0};
    if (hint->peer_fd && KERNEL(fstat, *hint->peer_fd, &status) == 0)
        note->peer_inode = status.file.st_ino;
    if (KERNEL(fstat, fd, &status) != 0)
        return;
    const mode_t mode = status.file.st_mode;
    note->inode = status.file.st_ino;
    if (S_ISSOCK(mode))
        look_at_socket(fd, hint, note);
    else if (S_ISFIFO(mode))
        note->kind = FD_PIPE;
    else if (S_ISREG(mode) && status.file.st_size > 0) /* an anonymous inode may seem regular */
        note->kind = FD_FILE;
    else if (KERNEL(fstatfs, fd, &status) == 0 && status.system.f_type == ANON_INODE_FS_MAGIC)
        note->kind = hint->kind ? hint->kind : FD_ANONYMOUS;
    else
        note->kind = S_ISREG(mode) || S_ISBLK(mode) ? FD_FILE : FD_OTHER;
}

/* Whether the collector has to look at the descriptor too, before the program can close it. */
static bool needs_collector(const DescriptorNote *note)
{
    if (note->kind == FD_STREAM || note->kind == FD_DATAGRAM)
        return note->local.any.sa_family == AF_UNIX && note->remote.size && !note->peer_inode;
    return note->kind != FD_PIPE && note->kind != FD_EPOLL;
}

/* For a socket that was accepted by a parent, or before an attach. It has its listener's options,
 * and a client has little use for this one. */
static bool seems_accepted(int fd)
{
    int reuses = 0;
    socklen_t size = sizeof reuses;
    return KERNEL(getsockopt, fd, SOL_SOCKET, SO_REUSEADDR, &reuses, &size) == 0 && reuses;
}

__attribute__((noinline)) static Descriptor describe(int fd, uint32_t serial, DescriptorHint hint)
{
    FdEntry entry = {.serial = serial ? serial : ++last_serial, .accepted = hint.accepted};
    DescriptorNote note = {.handle = descriptor_of(fd, entry).handle};
    look_at(fd, &hint, &note);
    if (note.kind == FD_UNKNOWN)
        return descriptor_of(fd, (FdEntry){0});
    entry.kind = (uint8_t)note.kind;
    if (hint.is_found && note.kind == FD_STREAM && !entry.accepted)
        entry.accepted = seems_accepted(fd);
    entry.unbound = datagrams_lack_port(&note);
    if (note.kind == FD_ANONYMOUS || watching(descriptor_group(note.kind))) {
        HOLD_SIGNALS;
        const Slot slot = {.kind = SLOT_DESCRIPTOR, .value = sizeof note};
        Answer answer = {.value = note.kind};
        const uint16_t trace = this_trace();
        if (thread_join()) {
            const uint64_t since = ring_now();
            if (needs_collector(&note) ? ring_ask(slot, &note, &answer) : ring_note(slot, &note))
                entry.described_in = trace;
            ring_note_stall(since);
        }
        entry.kind = (uint8_t)answer.value;
    }
    _Atomic FdEntry *place = entry_of(fd);
    if (place)
        *place = entry;
    return descriptor_of(fd, entry);
}

HOT static FdEntry load(int fd)
{
    const _Atomic FdEntry *place = entry_of(fd);
    return place ? atomic_load_explicit(place, memory_order_acquire) : (FdEntry){0};
}

HOT Descriptor descriptor_get(int fd)
{
    const FdEntry entry = load(fd);
    if (LIKELY(entry.described_in == this_trace()) ||
        (entry.kind && entry.kind != FD_ANONYMOUS && !watching(descriptor_group(entry.kind))))
        return descriptor_of(fd, entry);
    return describe(fd, entry.serial,
                    (DescriptorHint){.accepted = entry.accepted, .is_found = !entry.kind});
}

Descriptor descriptor_opened(int fd, DescriptorHint hint)
{
    return describe(fd, 0, hint);
}

void descriptor_changed(int fd, DescriptorHint hint)
{
    describe(fd, load(fd).serial, hint);
}

bool descriptor_is_known_stream(int fd)
{
    return load(fd).kind == FD_STREAM;
}

bool descriptor_is_unbound(int fd)
{
    return load(fd).unbound;
}

bool descriptor_is_visible(int fd)
{
    return sandbox_allows(SYS_fstat, KERNEL_ARGUMENTS(fd, 0, 0, 0, 0, 0, 0));
}

HOT void descriptors_forget(unsigned first, unsigned last)
{
    /* A vfork child closes its own copies. */
    if (thread_is_vfork_child())
        return;
    for (uint64_t fd = first; fd <= last && fd / FDS_PER_PAGE < MAX_PAGES; fd++) {
        FdTablePage *page = *page_at(fd / FDS_PER_PAGE);
        if (!page)
            fd |= FDS_PER_PAGE - 1;
        else if (atomic_load_explicit(&(*page)[fd % FDS_PER_PAGE], memory_order_relaxed).kind)
            (*page)[fd % FDS_PER_PAGE] = (FdEntry){0};
    }
}
