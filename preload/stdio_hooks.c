#include "preload/stdio_hooks.h"

#include "preload/descriptors.h"
#include "preload/kernel.h"
#include "preload/record.h"
#include "preload/symbols.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_OPEN_FILES = 1 << 16 };

typedef long StreamFunction(FILE *stream, void *bytes, long size);

/* The start of glibc's struct _IO_jump_t, whose layout is part of its ABI. */
typedef struct {
    uintptr_t unused;
    void *earlier[13];
    StreamFunction *read, *write;
    void *seek;
    int (*close)(FILE *stream);
} FileTable;

static FileTable original;
static _Atomic bool is_hooked;

/* It does not ask descriptor_get(), since libc opens and closes files of its own unseen. */
static bool is_socket(int fd)
{
    struct stat status;
    return descriptor_is_known_stream(fd) ||
           (KERNEL(fstat, fd, &status) == 0 && S_ISSOCK(status.st_mode));
}

/* The table's write goes on until all is written, and after an error returns what was. */
long stdio_call_real(const Call *call)
{
    StreamFunction *function = call->receives ? original.read : original.write;
    const long moved = function(call->stream, call_pointer(call, 1), call->arguments[2]);
    return !call->receives && moved == 0 && call->arguments[2] > 0 ? -1 : moved;
}

/* Inlined, since its frame stands for a wrapper's. */
INLINE long record_stream_transfer(RowId id, FILE *stream, void *bytes, long size)
{
    cpu_push_registers();
    Call call = {.id = id,
                 .groups = WATCH_SOCKET,
                 .traits = RETURNS_LONG,
                 .frame = __builtin_frame_address(0),
                 .takes_pointers = true,
                 .receives = id == ID_read,
                 .stream = stream,
                 .arguments = {stream->_fileno, (long)bytes, size}};
    call_decode(&call, FORM_transfer);
    return record_transfer(&call);
}

static long read_stream(FILE *stream, void *bytes, long size)
{
    if (!watching(WATCH_SOCKET) || !is_socket(stream->_fileno))
        return original.read(stream, bytes, size);
    return record_stream_transfer(ID_read, stream, bytes, size);
}

static long write_stream(FILE *stream, void *bytes, long size)
{
    if (!watching(WATCH_SOCKET) || !is_socket(stream->_fileno))
        return original.write(stream, bytes, size);
    const long written = record_stream_transfer(ID_write, stream, bytes, size);
    return written < 0 ? 0 : written;
}

/* fclose has forgotten the descriptor already, but its last write may have looked at it again. */
static int close_stream(FILE *stream)
{
    descriptors_forget((unsigned)stream->_fileno, (unsigned)stream->_fileno);
    return original.close(stream);
}

/* Some builds of glibc leave the tables in a page that must stay writable, and others protect it.
 * Returns -EFAULT for the latter. The kernel adds 0 to a word, by a call that containers allow. */
static long try_to_write(FileTable *table)
{
    return KERNEL(futex, &table->unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, &table->unused,
                  FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0));
}

/* A table that is not as expected is left alone. */
static bool hook_table(FileTable *table)
{
    if (!table || table->read != original.read || table->write != original.write ||
        table->close != original.close)
        return false;
    const uintptr_t page = (uintptr_t)table & -(uintptr_t)PAGE_BYTES;
    const size_t bytes = (uintptr_t)(table + 1) - page;
    const long written = try_to_write(table);
    const bool was_read_only = written == -EFAULT;
    if (was_read_only ? KERNEL(mprotect, page, bytes, PROT_READ | PROT_WRITE) != 0 : written < 0)
        return false;
    __atomic_store_n(&table->close, close_stream, __ATOMIC_SEQ_CST);
    __atomic_store_n(&table->read, read_stream, __ATOMIC_SEQ_CST);
    __atomic_store_n(&table->write, write_stream, __ATOMIC_SEQ_CST);
    if (was_read_only)
        KERNEL(mprotect, page, bytes, PROT_READ);
    return true;
}

static void hook_tables(void)
{
    HOLD_SIGNALS;
    if (atomic_exchange(&is_hooked, true))
        return;
    original.read = real_in_libc("_IO_file_read");
    original.write = real_in_libc("_IO_file_write");
    original.close = real_in_libc("_IO_file_close");
    if (hook_table(real_in_libc("_IO_file_jumps")))
        hook_table(real_in_libc("_IO_wfile_jumps"));
    else
        thread_note((Slot){.kind = SLOT_STDIO}, NULL);
}

void stdio_note_descriptor(int fd)
{
    if (!RELAXED(is_hooked) && is_socket(fd))
        hook_tables();
}

/* inetd gives a server its client as standard input. */
__attribute__((constructor)) static void note_standard_input(void)
{
    shim_start();
    if (shim.region)
        stdio_note_descriptor(STDIN_FILENO);
}

/* dprintf makes a FILE for each call, and takes too many arguments for a wrapper. */
__attribute__((noinline)) static void look_for_dprintf(void)
{
    const DynamicSymbols program = symbols_read(_r_debug.r_map);
    if (symbols_imports_part(&program, "dprintf"))
        hook_tables();
}

void stdio_note_socket(void)
{
    HOT_DATA static _Atomic bool has_looked;
    if (UNLIKELY(!RELAXED(has_looked)) && !atomic_exchange(&has_looked, true))
        look_for_dprintf();
}

void stdio_note_open_files(void)
{
    stdio_note_socket();
    FILE *const *first = real_in_libc("_IO_list_all");
    const FILE *stream = first ? *first : NULL;
    for (int i = 0; stream && i < MOST_OPEN_FILES && !RELAXED(is_hooked); i++) {
        if (!kernel_can_read((uintptr_t)&stream->_chain) ||
            !kernel_can_read((uintptr_t)&stream->_fileno))
            return;
        /* Under systemd every service's output is a socket, which has only its log. */
        if (stream->_fileno != STDOUT_FILENO && stream->_fileno != STDERR_FILENO)
            stdio_note_descriptor(stream->_fileno);
        stream = stream->_chain;
    }
}
