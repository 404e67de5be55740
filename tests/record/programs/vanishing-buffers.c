// A client sends HTTP requests from memory that goes away, or is used again, before the send
// returns.
//
// The C library's functions are replaced by ones that make the system call and then wait for the
// other thread, as a sender does that is preempted there. The shim takes them for the real ones.
// build: cc -O2 -shared -fPIC -DLIBRARY $SRC -o $OUT.so
// build: cc -O2 -pthread $SRC $OUT.so -o $OUT
#ifdef LIBRARY
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

void (*before_return)(void);

static long slowly(long result)
{
    void (*hook)(void) = before_return;
    before_return = NULL;
    if (hook)
        hook();
    return result;
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    return slowly(syscall(SYS_write, fd, bytes, size));
}

ssize_t read(int fd, void *bytes, size_t size)
{
    return slowly(syscall(SYS_read, fd, bytes, size));
}

ssize_t sendmsg(int fd, const void *message, int flags)
{
    return slowly(syscall(SYS_sendmsg, fd, message, flags));
}
#else
#include "cases.h"
#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/uio.h>

enum { ROOM = 1 << 20, BODY = 100000 };

extern void (*before_return)(void);

static const char request[] = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
static const char other[] = "PUT / HTTP/1.1\r\nHost: a\r\n\r\n";
enum { SIZE = sizeof request - 1 };

static int ends[2], file = -1;
static char *memory;
static void (*change)(void);

static void unmap(void)
{
    CHECK(munmap(memory, ROOM) == 0);
}

static void overwrite(void)
{
    strcpy(memory, other);
}

static void shorten(void)
{
    CHECK(ftruncate(file, 0) == 0);
}

static void *run_change(void *unused)
{
    change();
    return unused;
}

static void change_in_thread(void)
{
    finish(start(run_change, NULL));
}

// The memory begins with the request.
static void prepare(int type)
{
    CHECK(socketpair(AF_UNIX, type, 0, ends) == 0);
    memory = mmap(NULL, ROOM, PROT_READ | PROT_WRITE,
                  file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
    CHECK(memory != MAP_FAILED);
    strcpy(memory, request);
}

static void prepare_thread(int type, void (*chosen_change)(void))
{
    finish(start(probing_thread, NULL));
    prepare(type);
    change = chosen_change;
    before_return = change_in_thread;
}

static void prepare_file(void)
{
    CHECK((file = memfd_create("page", 0)) >= 0 && ftruncate(file, ROOM) == 0);
    prepare(SOCK_STREAM);
}

CASE(unmapped)
{
    prepare_thread(SOCK_STREAM, unmap);
    CHECK(write(ends[0], memory, SIZE) == SIZE);
}

CASE(used_again)
{
    prepare_thread(SOCK_STREAM, overwrite);
    CHECK(write(ends[0], memory, SIZE) == SIZE);
}

static struct msghdr *message_in_memory(void)
{
    struct iovec *parts = (void *)(memory + 4096);
    struct msghdr *message = (void *)(memory + 8192);
    parts[0] = (struct iovec){memory, 5};
    parts[1] = (struct iovec){memory + 5, SIZE - 5};
    *message = (struct msghdr){.msg_iov = parts, .msg_iovlen = 2};
    return message;
}

CASE(unmapped_with_its_header)
{
    prepare_thread(SOCK_STREAM, unmap);
    CHECK(sendmsg(ends[0], message_in_memory(), 0) == SIZE);
}

CASE(unmapped_datagram)
{
    prepare_thread(SOCK_DGRAM, unmap);
    CHECK(sendmsg(ends[0], message_in_memory(), 0) == SIZE);
}

CASE(unmapped_with_more_after_a_body)
{
    prepare_thread(SOCK_STREAM, unmap);
    const int size = sprintf(memory, "POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n", BODY) + BODY;
    strcpy(memory + size, request);
    CHECK(write(ends[0], memory, size + SIZE) == size + SIZE);
}

CASE(truncated_after_send)
{
    prepare_file();
    before_return = shorten;
    CHECK(write(ends[0], memory, SIZE) == SIZE);
}

CASE(truncated_after_receive)
{
    prepare_file();
    CHECK(write(ends[0], memory, SIZE) == SIZE);
    before_return = shorten;
    CHECK(read(ends[1], memory, SIZE) == SIZE);
}

CASE(bad_pointers)
{
    prepare_thread(SOCK_STREAM, unmap);
    before_return = NULL;
    struct msghdr *message = message_in_memory();
    for (int page = 0; page < 3; page++) {
        CHECK(mprotect(memory + page * 4096, 4096, PROT_NONE) == 0);
        CHECK(sendmsg(ends[0], message, 0) == -1 && errno == EFAULT);
    }
    CHECK(write(ends[0], memory, SIZE) == -1 && errno == EFAULT);
    CHECK(write(ends[0], request, SIZE) == SIZE);
}

// The shim knows these kinds of memory to be readable, until the program changes that.
CASE(protected_after_a_send)
{
    prepare_thread(SOCK_STREAM, unmap);
    before_return = NULL;
    char *pages[] = {memory + ROOM / 2, aligned_alloc(4096, 4096)};
    for (int i = 0; i < 2; i++) {
        CHECK(write(ends[0], strcpy(pages[i], request), SIZE) == SIZE);
        CHECK(mprotect(pages[i], 4096, PROT_NONE) == 0);
        CHECK(write(ends[0], pages[i], SIZE) == -1 && errno == EFAULT);
    }
}

CASE(unmapped_after_a_send)
{
    prepare_thread(SOCK_STREAM, unmap);
    CHECK(write(ends[0], strcpy(memory + ROOM / 2, request), SIZE) == SIZE);
    CHECK(write(ends[0], memory + ROOM / 2, SIZE) == -1 && errno == EFAULT);
}

static void forbid(int number)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) == 0);
}

// Runs the case that the next argument names.
CASE(launch)
{
    execv(arguments[0], (char *[]){arguments[0], arguments[2], arguments[3], NULL});
    CHECK(0);
}

CASE(launch_without_kernel_copies)
{
    forbid(SYS_process_vm_readv);
    launch();
}

CASE(batch)
{
    prepare_thread(SOCK_STREAM, unmap);
    struct mmsghdr *two = (void *)(memory + 12288);
    two[0].msg_hdr = two[1].msg_hdr = *message_in_memory();
    CHECK(sendmmsg(ends[0], two, 2, 0) == 2);
}

CASE(datagram_to_an_address_on_the_heap)
{
    prepare_thread(SOCK_DGRAM, unmap);
    struct sockaddr_in *own = calloc(1, sizeof *own);
    *own = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int udp = socket(AF_INET, SOCK_DGRAM, 0);
    socklen_t size = sizeof *own;
    CHECK(bind(udp, (void *)own, size) == 0 && getsockname(udp, (void *)own, &size) == 0);
    CHECK(sendto(udp, request, SIZE, 0, (void *)own, size) == SIZE);
}

// The shim obeys the filters, so it gets the bytes only if it needs neither system call for them.
CASE(without_system_calls)
{
    prepare_thread(SOCK_STREAM, unmap);
    before_return = NULL;
    char *places[] = {memory + ROOM / 2, malloc(SIZE + 1)};
    for (int i = 0; i < 4; i++) {
        if (i == 2)
            forbid(SYS_process_vm_readv), forbid(SYS_rt_sigprocmask);
        for (int j = 0; j < 2; j++)
            CHECK(write(ends[0], strcpy(places[j], request), SIZE) == SIZE);
    }
}

CASE(on_either_side_of_a_large_file)
{
    enum { PAGE = 4096, BLOCK = 65536 };
    prepare_thread(SOCK_STREAM, unmap);
    before_return = NULL;
    char *start = (char *)((size_t)(memory + BLOCK) & -(size_t)BLOCK) + PAGE;
    const int large = memfd_create("large", 0);
    CHECK(mmap(start, 4 * BLOCK, PROT_READ, MAP_PRIVATE | MAP_FIXED, large, 0) == start);
    forbid(SYS_process_vm_readv);
    CHECK(write(ends[0], strcpy(start - PAGE, request), SIZE) == SIZE);
    CHECK(write(ends[0], strcpy(start + 4 * BLOCK, request), SIZE) == SIZE);
}

static void say_and_wait(const char *word)
{
    CHECK(puts(word) >= 0 && fflush(stdout) == 0);
    getchar();
}

CASE(without_kernel_copies_after_attach)
{
    char *heap = strdup(other);
    prepare_file();
    say_and_wait("ready");
    forbid(SYS_process_vm_readv);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(send(ends[0], heap, SIZE, 0) == SIZE && send(ends[0], memory, SIZE, 0) == SIZE);
    say_and_wait("done");
}

// Sends that the kernel cuts short or refuses are repeated, until it has taken all the requests.
CASE(short_sends)
{
    prepare_thread(SOCK_STREAM, unmap);
    before_return = NULL;
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)) == 0);
    size_t size = 0;
    for (int i = 0; i < 500; i++)
        size += sprintf(memory + size, "%s", request);
    for (size_t sent = 0; sent < size;) {
        const ssize_t more = send(ends[0], memory + sent, size - sent, MSG_DONTWAIT);
        if (more > 0)
            sent += more;
        else
            CHECK(errno == EAGAIN && read(ends[1], memory + size, size) > 0);
    }
}
#endif
