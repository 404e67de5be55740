#include "collector/attach/transfer.h"

#include "collector/attach/loading.h"
#include "collector/breakpoints/keeper/restart.h"
#include "collector/capture/procfs.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

G_STATIC_ASSERT(sizeof(Remainder) == REMAINDER_BYTES);

static bool blocks(pid_t tid, int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", tid, fd);
    g_autofree char *info = procfs_read("%d/fdinfo/%d", tid, fd);
    const char *flags = info ? strstr(info, "flags:") : NULL;
    struct stat file;
    return flags && !(g_ascii_strtoull(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK) &&
           stat(path, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

/* Fills in what is left to move, and returns how many pieces that is. */
static uint64_t find_pieces(const Remote *remote, const Registers *registers, struct iovec *pieces)
{
    uint64_t count = 1, done = registers->rax;
    *pieces = (struct iovec){(void *)registers->rsi, registers->rdx};
    if (registers->orig_rax == SYS_writev &&
        ((count = registers->rdx) > REMAINDER_PIECES ||
         !remote_read(remote, registers->rsi, pieces, count * sizeof *pieces)))
        return 0;
    bool any_left = false;
    for (struct iovec *piece = pieces; piece < pieces + count; piece++) {
        const uint64_t moved = MIN(done, piece->iov_len);
        *piece = (struct iovec){(char *)piece->iov_base + moved, piece->iov_len - moved};
        done -= moved;
        any_left |= piece->iov_len > 0;
    }
    return any_left ? count : 0;
}

static bool moves_all(const Registers *registers)
{
    const long number = machine_syscall(registers);
    return number == SYS_write || number == SYS_writev ||
           (number == SYS_sendto && !(registers->r10 & MSG_DONTWAIT));
}

bool transfer_is_cut_short(const Remote *remote, pid_t tid, const Registers *registers)
{
    struct iovec pieces[REMAINDER_PIECES];
    return moves_all(registers) && machine_result(registers) > 0 &&
           find_pieces(remote, registers, pieces) && blocks(tid, (int)registers->rdi);
}

static uint64_t find_code(const Remote *remote)
{
    g_autofree Attachment *attachment = g_new(Attachment, 1);
    return loading_read_attachment(remote, attachment, NULL) ? (uint64_t)attachment->after_remainder
                                                             : 0;
}

/* It is left as if interrupted in that call, so a handler that is due still ends the transfer. */
bool transfer_finish(const Remote *remote, pid_t tid, const Registers *registers)
{
    Remainder remainder = {
        .done = registers->rax, .rsi = registers->rsi, .rdx = registers->rdx, .pc = registers->rip};
    Registers rest = *registers;
    const uint64_t count = find_pieces(remote, registers, remainder.pieces);
    const bool is_vector = registers->orig_rax == SYS_writev;
    rest.rip = find_code(remote);
    /* Cut short again, it keeps its place on the stack. */
    if (rest.rip == registers->rip) {
        if (!remote_read(remote, rest.rsp, &remainder, offsetof(Remainder, pieces)))
            return false;
        remainder.done += registers->rax;
    } else {
        rest.rsp -= sizeof remainder;
    }
    rest.rax = (uint64_t)-ERESTARTNOHAND;
    rest.rsi =
        is_vector ? rest.rsp + offsetof(Remainder, pieces) : (uint64_t)remainder.pieces->iov_base;
    rest.rdx = is_vector ? count : remainder.pieces->iov_len;
    return rest.rip && remote_write(remote, rest.rsp, &remainder, offsetof(Remainder, red_zone)) &&
           machine_set(tid, &rest);
}

Registers transfer_origin(const Remote *remote, const Registers *registers)
{
    Registers origin = *registers;
    if (moves_all(registers) && origin.rip == find_code(remote)) {
        origin.rip = remote_word(remote, origin.rsp + offsetof(Remainder, pc));
        origin.rsp += sizeof(Remainder);
    }
    return origin;
}
