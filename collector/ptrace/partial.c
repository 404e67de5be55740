#include "collector/ptrace/partial.h"

#include "collector/os/procfs.h"

#include <glib.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* No call moves more than this. */
enum { MAX_BYTES = 0x7ffff000, LOW_WATER_POLL_MS = 10, SHUTDOWN_POLL_MS = 100 };

bool partial_is_possible(const SyscallRow *row, const Registers *registers)
{
    const int64_t result = machine_result(registers);
    if (row->progress == PROGRESS_SUBMISSIONS)
        return result == (uint32_t)machine_syscall_argument(registers, 1) &&
               (uint32_t)machine_syscall_argument(registers, 2) > 0 &&
               machine_syscall_argument(registers, 3) & IORING_ENTER_GETEVENTS;
    if (row->progress == PROGRESS_BUFFER &&
        (uint64_t)result == machine_syscall_argument(registers, 2))
        return false;
    return row->progress != PROGRESS_NONE && result > 0 && result < MAX_BYTES;
}

/* poll does not tell that a full Unix socket has been shut down for sending, but an empty send
 * does.
 */
static void watch_for_shutdown(Chain *chain, ContinuationStep *poll)
{
    const uint64_t arguments[STEP_ARGUMENTS] = {(uint64_t)chain->call->file.fd, 0, 0,
                                                MSG_DONTWAIT | MSG_NOSIGNAL};
    ContinuationStep *probe = chain_add(chain, SYS_sendto, arguments, 0);
    poll->arguments[2] = SHUTDOWN_POLL_MS;
    poll->if_expected = probe->if_expected;
    poll->otherwise = 1;
    probe->if_expected = 0;
}

/* The rest waits in poll until it can move something. Were it to wait in the call itself, with
 * nothing moved, a handler with SA_RESTART would not end it, and a peer that closed would raise
 * SIGPIPE. An error is left in the socket for the program's next call, as the kernel leaves it. */
static void await_file(Chain *chain)
{
    const Syscall *call = chain->call;
    Continuation *continuation = &chain->continuation;
    const OpenFileKind kind = call->file.kind;
    /* A terminal with no timer is not ready until it has all of VMIN. */
    if (kind == FILE_REGULAR || kind == FILE_GENERATOR ||
        (kind == FILE_TERMINAL && !call->sends && !call->timeout_us) || !chain_add_poll(chain))
        return;
    if (call->sends) {
        continuation->ending_events = file_is_socket(&call->file) ? POLLHUP : 0;
        if (kind == FILE_STREAM && call->file.is_unix && !continuation->deadline_us)
            watch_for_shutdown(chain, &continuation->steps[0]);
    } else if (kind == FILE_DATAGRAM) {
        continuation->ending_events = POLLERR;
    } else {
        const uint64_t arguments[STEP_ARGUMENTS] = {
            (uint64_t)call->file.fd, FIONREAD, chain_address(chain, &continuation->readable_bytes)};
        chain_add(chain, SYS_ioctl, arguments, 0);
    }
}

/* TCP wakes a reader only when all of SO_RCVLOWAT is queued, and part of that has now been taken.
 * So the queue is looked at from time to time. */
static void await_low_water(Chain *chain, uint64_t bytes)
{
    ContinuationStep *poll = chain_add_poll(chain);
    if (!poll)
        return;
    const uint64_t arguments[STEP_ARGUMENTS] = {(uint64_t)chain->call->file.fd, 0, bytes,
                                                MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT};
    ContinuationStep *peek = chain_add(chain, SYS_recvfrom, arguments, bytes);
    poll->if_expected = peek->if_expected;
    poll->otherwise = 1;
    if (!chain->continuation.deadline_us) {
        poll->arguments[2] = LOW_WATER_POLL_MS;
        peek->otherwise = 0;
    }
}

static ContinuationStep *add_counted_call(Chain *chain, uint64_t expected)
{
    ContinuationStep *step = chain_add_call(chain, expected);
    step->sum_at = chain_address(chain, &chain->continuation.result);
    return step;
}

/* A transfer's buffers. */
typedef struct {
    uint64_t address; /* of the thread's iovecs */
    size_t count;
    void *control; /* its buffer for ancillary data */
    struct iovec pieces[UIO_MAXIOV];
} Vector;

static bool read_vector(const Target *target, uint64_t address, size_t count, Vector *vector)
{
    vector->address = address;
    vector->count = count;
    return count <= UIO_MAXIOV &&
           target_read(target, address, vector->pieces, count * sizeof *vector->pieces);
}

static uint64_t bytes_from(const Vector *vector, size_t first)
{
    uint64_t bytes = 0;
    for (size_t i = first; i < vector->count; i++)
        bytes += vector->pieces[i].iov_len;
    return MIN(bytes, MAX_BYTES);
}

/* Adds a call like the original one, for these iovecs. A send's address and ancillary data went
 * with the first part. */
static void add_pieces(Chain *chain, struct msghdr *message, uint64_t bytes, uint64_t sum_at)
{
    const Syscall *call = chain->call;
    const SyscallRow *row = call->row;
    ContinuationStep *step = chain_add_call(chain, bytes);
    uint64_t *arguments = step->arguments;
    step->sum_at = sum_at;
    if (row->flags_position)
        arguments[row->flags_position] = (uint32_t)((call->flags & ~(MSG_FASTOPEN | MSG_ZEROCOPY)) |
                                                    (call->sends ? MSG_NOSIGNAL : 0));
    if (row->progress == PROGRESS_BUFFER) {
        arguments[1] = (uint64_t)chain->continuation.pieces[0].iov_base;
        arguments[2] = bytes;
        arguments[4] = 0;
    } else if (row->progress == PROGRESS_VECTOR) {
        arguments[1] = (uint64_t)message->msg_iov;
        arguments[2] = message->msg_iovlen;
    } else {
        arguments[1] = chain_address(chain, message);
    }
    if (row->progress == PROGRESS_MESSAGES) {
        step->number = SYS_sendmsg;
        arguments[2] = arguments[row->flags_position];
    }
}

/* Moves the bytes from `done` up to `wanted`. The first few pieces are copied, since the program's
 * own iovecs must not change; the others are used where they are. */
static void add_bytes(Chain *chain, const Vector *vector, uint64_t done, uint64_t wanted,
                      uint64_t sum_at)
{
    Continuation *continuation = &chain->continuation;
    size_t next = 0, copied = 0;
    uint64_t skipped = done, bytes = 0;
    for (; next < vector->count && copied < CONTINUATION_PIECES && done + bytes < wanted; next++) {
        const struct iovec piece = vector->pieces[next];
        const uint64_t moved = MIN(skipped, piece.iov_len);
        const uint64_t left = MIN(piece.iov_len - moved, wanted - done - bytes);
        if (left)
            continuation->pieces[copied++] = (struct iovec){(char *)piece.iov_base + moved, left};
        skipped -= moved;
        bytes += left;
    }
    struct msghdr *messages = continuation->messages;
    messages[0].msg_iov = (void *)chain_address(chain, continuation->pieces);
    messages[0].msg_iovlen = copied;
    for (unsigned i = 0; i < 2 && continuation->control_bytes; i++) {
        messages[i].msg_control = vector->control;
        messages[i].msg_controllen = continuation->control_bytes;
    }
    add_pieces(chain, &messages[0], bytes, sum_at);
    if (done + bytes == wanted || wanted < bytes_from(vector, 0))
        return;
    messages[1].msg_iov = (struct iovec *)vector->address + next;
    messages[1].msg_iovlen = vector->count - next;
    add_pieces(chain, &messages[1], bytes_from(vector, next), sum_at);
}

/* How many of its `bytes` the call blocks for. */
static uint64_t bytes_awaited(const Syscall *call, uint64_t bytes)
{
    const OpenFile *file = &call->file;
    if (file->kind == FILE_GENERATOR)
        return bytes;
    if (!file->blocks ||
        (file->kind != FILE_STREAM && file->kind != FILE_TERMINAL && file->kind != FILE_PIPE))
        return 0;
    if (call->sends)
        return bytes;
    if (call->flags & (MSG_OOB | MSG_ERRQUEUE))
        return 0;
    return call->flags & MSG_WAITALL ? bytes : MIN(bytes, file->low_water);
}

static bool read_buffers(Chain *chain, Vector *vector)
{
    const Syscall *call = chain->call;
    const uint64_t *arguments = call->arguments;
    struct msghdr message;
    if (call->row->progress == PROGRESS_BUFFER) {
        vector->count = 1;
        vector->pieces[0] = (struct iovec){(void *)arguments[1], arguments[2]};
        return true;
    }
    if (call->row->progress == PROGRESS_VECTOR)
        return read_vector(chain->target, arguments[1], arguments[2], vector);
    if (!target_read(chain->target, arguments[1], &message, sizeof message))
        return false;
    /* Descriptors end a Unix socket's read, and so may a change of credentials. Without the size of
     * the buffer, the rest would discard any descriptors that came with it. */
    if (call->sends || !call->file.is_unix)
        chain->continuation.control_bytes = 0;
    else if (message.msg_controllen || message.msg_flags & MSG_CTRUNC ||
             (message.msg_control && !chain->continuation.control_bytes))
        return false;
    vector->control = message.msg_control;
    return read_vector(chain->target, (uint64_t)message.msg_iov, message.msg_iovlen, vector);
}

static bool finish_bytes(Chain *chain, uint64_t done)
{
    const Syscall *call = chain->call;
    g_autofree Vector *vector = g_new0(Vector, 1);
    const uint64_t wanted =
        read_buffers(chain, vector) ? bytes_awaited(call, bytes_from(vector, 0)) : 0;
    if (done >= wanted)
        return false;
    if (!call->sends && call->flags & MSG_PEEK) {
        /* With MSG_PEEK the bytes are still queued. Only TCP waits for more. */
        ContinuationStep *again = chain_add_call(chain, 0);
        again->returns = RETURNS_ANY;
        chain->continuation.is_partial = false;
        return !call->file.is_unix;
    }
    if (!call->sends && call->file.kind == FILE_STREAM && !call->file.is_unix &&
        call->file.low_water > 1)
        await_low_water(chain, MIN(wanted - done, call->file.low_water));
    else
        await_file(chain);
    add_bytes(chain, vector, done, wanted, chain_address(chain, &chain->continuation.result));
    return true;
}

/* On a stream, the last message that sendmmsg counts may have gone only in part. False if
 * its rest cannot be sent: that takes sendmsg, which a seccomp filter may forbid. */
static bool finish_last_message(Chain *chain, uint64_t address)
{
    struct mmsghdr last;
    g_autofree Vector *vector = g_new0(Vector, 1);
    if (!target_read(chain->target, address, &last, sizeof last) ||
        !read_vector(chain->target, (uint64_t)last.msg_hdr.msg_iov, last.msg_hdr.msg_iovlen,
                     vector) ||
        last.msg_len >= bytes_from(vector, 0))
        return true;
    if (procfs_has_own_seccomp_filter(chain->target->tid))
        return false;
    await_file(chain);
    add_bytes(chain, vector, last.msg_len, bytes_from(vector, 0),
              address + offsetof(struct mmsghdr, msg_len));
    return true;
}

/* recvmmsg writes back what is left of its own timeout. */
static bool awaits_more_messages(const Chain *chain)
{
    const Syscall *call = chain->call;
    struct timespec left;
    return !(call->flags & (MSG_WAITFORONE | MSG_OOB | MSG_ERRQUEUE)) &&
           (!call->arguments[4] ||
            (target_read(chain->target, call->arguments[4], &left, sizeof left) &&
             (left.tv_sec || left.tv_nsec)));
}

static bool finish_messages(Chain *chain, uint64_t done)
{
    const Syscall *call = chain->call;
    const uint64_t count = MIN((uint32_t)call->arguments[2], call->sends ? UIO_MAXIOV : UINT32_MAX);
    const uint64_t next = call->arguments[1] + done * sizeof(struct mmsghdr);
    if (!call->file.blocks || (!call->sends && !awaits_more_messages(chain)))
        return false;
    if (call->sends && call->file.kind == FILE_STREAM &&
        !finish_last_message(chain, next - sizeof(struct mmsghdr)))
        return false;
    if (done >= count)
        return chain->count > 0;
    if (!call->sends)
        file_clear_error(chain->target, &call->file);
    if (chain->count == 0)
        await_file(chain);
    ContinuationStep *step = add_counted_call(chain, 0);
    step->arguments[1] = next;
    step->arguments[2] = count - done;
    return true;
}

/* For a call that keeps its own offsets, so that only its count changes. */
static bool finish_count(Chain *chain, unsigned position, uint64_t done, uint64_t available)
{
    const Syscall *call = chain->call;
    const uint64_t left = MIN(MIN(call->arguments[position], MAX_BYTES) - done, available);
    const bool moves_all = call->file.kind == FILE_REGULAR ||
                           (call->file.kind != FILE_PIPE && bytes_awaited(call, left));
    if (!call->sends || !left || !moves_all)
        return false;
    await_file(chain);
    add_counted_call(chain, 0)->arguments[position] = left;
    return true;
}

static bool finish_sendfile(Chain *chain, uint64_t done)
{
    const uint64_t *arguments = chain->call->arguments;
    OpenFile source = file_inspect(chain->target, (int)arguments[1], false);
    if (arguments[2] &&
        !target_read(chain->target, arguments[2], &source.offset, sizeof source.offset))
        return false;
    return finish_count(chain, 3, done,
                        source.kind == FILE_REGULAR ? source.size - MIN(source.offset, source.size)
                                                    : MAX_BYTES);
}

/* A splice that has moved something does not wait for its pipe to be filled again. */
static bool finish_splice(Chain *chain, uint64_t done)
{
    const OpenFile source = file_inspect(chain->target, (int)chain->call->arguments[0], false);
    return source.kind == FILE_PIPE &&
           finish_count(chain, 4, done, file_bytes_in_pipe(chain->target, &source));
}

static bool finish_random(Chain *chain, uint64_t done)
{
    ContinuationStep *step = add_counted_call(chain, 0);
    step->arguments[0] += done;
    step->arguments[1] = MIN(step->arguments[1], MAX_BYTES) - done;
    return step->arguments[1] > 0;
}

static bool finish_events(Chain *chain, uint64_t done)
{
    const Syscall *call = chain->call;
    ContinuationStep *step = add_counted_call(chain, 0);
    step->arguments[1] -= done;
    step->arguments[2] -= done;
    step->arguments[3] += done * sizeof(struct io_event);
    return done < call->arguments[1];
}

/* io_uring_enter counts what it submitted, whether or not it has waited for the completions. */
static bool finish_submissions(Chain *chain, G_GNUC_UNUSED uint64_t done)
{
    chain_add_call(chain, 0)->arguments[1] = 0;
    return true;
}

bool partial_add_steps(Chain *chain, uint64_t done)
{
    static bool (*const finishers[])(Chain * chain, uint64_t done) = {
        [PROGRESS_BUFFER] = finish_bytes,
        [PROGRESS_VECTOR] = finish_bytes,
        [PROGRESS_MESSAGE] = finish_bytes,
        [PROGRESS_MESSAGES] = finish_messages,
        [PROGRESS_SENDFILE] = finish_sendfile,
        [PROGRESS_SPLICE] = finish_splice,
        [PROGRESS_RANDOM] = finish_random,
        [PROGRESS_EVENTS] = finish_events,
        [PROGRESS_SUBMISSIONS] = finish_submissions,
    };
    chain->continuation.result = (int64_t)done;
    chain->continuation.is_partial = true;
    return finishers[chain->call->row->progress](chain, done);
}
