// Blocks in one system call, and prints what that returned. The test is its peer.
//
//   blocked-calls CASE FD [TIMEOUT_MS]
//
// SIGUSR1 has a handler with SA_RESTART, and SIGWINCH is ignored.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { BYTES = 1 << 20, PIECES = 256, MESSAGES = 4, SMALL = 100 };

static unsigned words[BYTES / sizeof(unsigned)];
static char *const bytes = (char *)words;
static struct iovec pieces[PIECES];
static struct mmsghdr messages[MESSAGES];
static struct timespec timeout;
static int fd, timeout_ms;

static void divide(size_t total, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pieces[i] = (struct iovec){bytes + i * (total / count), total / count};
    for (size_t i = 0; i < MESSAGES; i++)
        messages[i].msg_hdr = (struct msghdr){.msg_iov = pieces + i * (count / MESSAGES),
                                              .msg_iovlen = count / MESSAGES};
}

static long sum_messages(long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += messages[i].msg_len;
    return count < 0 ? count : sum;
}

static long send_file(void)
{
    const int file = memfd_create("bytes", 0);
    return write(file, bytes, BYTES) < 0 ? -1 : sendfile(fd, file, &(off_t){0}, 2 * BYTES);
}

static long splice_pipe(void)
{
    int ends[2];
    if (pipe(ends) || fcntl(ends[1], F_SETPIPE_SZ, BYTES) < 0 || write(ends[1], bytes, BYTES) < 0)
        return -1;
    return splice(ends[0], NULL, fd, NULL, 2 * BYTES, 0);
}

// Code that makes its own system calls may count on the registers that the kernel keeps.
static long raw_epoll_wait(int poller)
{
    struct epoll_event event;
    long result = SYS_epoll_wait;
    register long limit __asm__("r10") = timeout_ms;
    __asm__ volatile("syscall"
                     : "+a"(result), "+r"(limit)
                     : "D"(poller), "S"(&event), "d"(1)
                     : "rcx", "r11", "memory");
    if (limit != timeout_ms)
        abort();
    errno = (int)-result;
    return result < 0 ? -1 : result;
}

enum { PAGE = 4096, STACK_BYTES = 32 * PAGE, SPARE = 256, FILLING = 0x55 };

// A stack, with a page below it that is either a guard or other data.
static struct {
    char *below, *limit;
    bool writes;
    long result;
} full;

// Makes a system call with little more than the red zone left of that stack.
static void *call_on_full_stack(void *unused)
{
    struct epoll_event event = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
    char *sp = full.limit + SPARE;
    long result = full.writes ? SYS_write : SYS_epoll_wait;
    register long limit __asm__("r10") = timeout_ms;
    __asm__ volatile("xchg %1, %%rsp; syscall; xchg %1, %%rsp"
                     : "+a"(result), "+b"(sp)
                     : "D"(full.writes ? fd : poller), "S"(full.writes ? bytes : (char *)&event),
                       "d"(full.writes ? BYTES : 1), "r"(limit)
                     : "rcx", "r11", "memory");
    full.result = result;
    return unused;
}

// The name says whose stack it is, whether it has a guard, and which call is made.
static long use_full_stack(const char *name)
{
    const bool is_guarded = strstr(name, "guarded");
    full.below = malloc(2 * PAGE + STACK_BYTES);
    full.below += -(size_t)full.below % PAGE;
    char nested[2 * PAGE];
    if (strstr(name, "nested")) // a coroutine's stack that lies within the thread's own
        full.below = nested;
    full.limit = full.below + PAGE;
    full.writes = strstr(name, "write");
    memset(full.below, FILLING, PAGE);
    if (is_guarded)
        mprotect(full.below, PAGE, PROT_NONE);
    if (strstr(name, "coroutine")) {
        call_on_full_stack(NULL);
    } else {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, is_guarded ? full.below : full.limit, STACK_BYTES);
        pthread_create(&thread, &attributes, call_on_full_stack, NULL);
        pthread_join(thread, NULL);
    }
    for (int i = 0; i < PAGE && !is_guarded; i++)
        if (full.below[i] != FILLING)
            abort();
    errno = (int)-full.result;
    return full.result;
}

// From now on poll and sendmsg kill the process.
static void install_filter(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_poll, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmsg, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    const struct sock_fprog filter = {sizeof code / sizeof *code, code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        abort();
}

// Strict mode allows only read, write and exit, so this cannot return to main.
static long write_in_strict_mode(void)
{
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
        install_filter(); // as in a container, whose own filter rules out strict mode
    printf("returned %zd\n", write(fd, bytes, BYTES));
    return syscall(SYS_exit, 0);
}

static long wait_for_semaphore(void)
{
    const int set = semget(IPC_PRIVATE, 1, 0600);
    const long result = semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, &timeout);
    semctl(set, 0, IPC_RMID);
    return result;
}

// Of the two events that it waits for, one comes at once.
static long wait_for_events(void)
{
    aio_context_t context = 0;
    struct io_event events[2];
    struct iocb writable = {
        .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = STDOUT_FILENO, .aio_buf = EPOLLOUT};
    syscall(SYS_io_setup, 2, &context);
    syscall(SYS_io_submit, context, 1, (struct iocb *[]){&writable});
    return syscall(SYS_io_getevents, context, 2, 2, events, &timeout);
}

static long wait_for_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    return sigtimedwait(&set, NULL, &timeout);
}

static void note_unwinding(__attribute__((unused)) int *unused)
{
    puts("unwound");
}

static void *write_until_cancelled(void *unused)
{
    __attribute__((cleanup(note_unwinding))) int guard = 0;
    while (write(fd, bytes, BYTES) > 0)
        continue;
    return unused;
}

static void *write_once(__attribute__((unused)) void *unused)
{
    return (void *)write(fd, bytes, BYTES);
}

static long write_on_thread(void)
{
    pthread_t thread;
    void *result = NULL;
    pthread_create(&thread, NULL, write_once, NULL);
    pthread_join(thread, &result);
    return (long)result;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

// The idle threads take a while to seize, and leave SIGWINCH to the writer.
static long write_on_last_thread(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    for (int i = 0; i < 100; i++)
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    return write_on_thread();
}

static long cancel_writer(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, write_until_cancelled, NULL);
    getchar();
    pthread_cancel(thread);
    return pthread_join(thread, NULL);
}

// Each change of its mask lets this thread take a signal that has woken the other.
static void *take_signals(void *unused)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGWINCH);
    getchar();
    for (int i = 0; i < 100; i++) {
        usleep(500);
        kill(getpid(), SIGWINCH);
        pthread_sigmask(SIG_BLOCK, &set, NULL);
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    }
    puts("taken");
    return unused;
}

static long wait_beside_taker(int poller)
{
    pthread_create(&(pthread_t){0}, NULL, take_signals, NULL);
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
    int ready = 0;
    while (ready == 0)
        ready = epoll_wait(poller, &(struct epoll_event){0}, 1, timeout_ms ?: -1);
    return ready;
}

// Prints how many descriptors came with the bytes.
static long receive_descriptors(struct msghdr *message)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(4 * sizeof(int))];
    message->msg_control = control;
    message->msg_controllen = sizeof control;
    const long result = recvmsg(fd, message, MSG_WAITALL | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *first = CMSG_FIRSTHDR(message);
    printf("descriptors %zu\n", first ? (first->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0);
    return result;
}

static long call(const char *name)
{
    const int poller = epoll_create1(0);
    struct epoll_event event;
    struct msghdr all = {.msg_iov = pieces, .msg_iovlen = PIECES};
    divide(BYTES, PIECES);
    if (strstr(name, "full_"))
        return use_full_stack(name);
#define CASE(label, expression)   \
    if (strcmp(name, label) == 0) \
    return expression
    CASE("write", write(fd, bytes, BYTES));
    CASE("thread_write", write_on_thread());
    CASE("last_thread_write", write_on_last_thread());
    CASE("writev", writev(fd, pieces, PIECES));
    CASE("send", send(fd, bytes, BYTES, 0));
    CASE("sendmsg", sendmsg(fd, &all, 0));
    CASE("sendmmsg", sum_messages(sendmmsg(fd, messages, MESSAGES, 0)));
    CASE("sendfile", send_file());
    CASE("splice", splice_pipe());
    CASE("filtered_write", (install_filter(), write(fd, bytes, BYTES)));
    CASE("filtered_sendmmsg", (install_filter(), sum_messages(sendmmsg(fd, messages, 1, 0))));
    CASE("strict_write", write_in_strict_mode());
    CASE("cancel", cancel_writer());
    CASE("epoll_wait", raw_epoll_wait(poller));
    CASE("epoll_pwait2", epoll_pwait2(poller, &event, 1, &timeout, NULL));
    CASE("sigtimedwait", wait_for_signal());
    CASE("semtimedop", wait_for_semaphore());
    CASE("io_getevents", wait_for_events());
    CASE("beside_taker", wait_beside_taker(poller));
    memset(bytes, '-', SMALL);
    divide(SMALL, all.msg_iovlen = 20);
    CASE("read", read(fd, bytes, SMALL));
    CASE("recv", recv(fd, bytes, SMALL, MSG_WAITALL));
    CASE("peek", recv(fd, bytes, SMALL, MSG_WAITALL | MSG_PEEK));
    CASE("recvmsg", recvmsg(fd, &all, MSG_WAITALL));
    CASE("recvmsg_many", receive_descriptors(&all));
    CASE("recvmsg_few", (divide(SMALL, all.msg_iovlen = 4), receive_descriptors(&all)));
    CASE("recvmmsg", sum_messages(recvmmsg(fd, messages, MESSAGES, 0, NULL)));
    abort();
}

static void do_nothing(__attribute__((unused)) int number)
{
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(int count, char **arguments)
{
    fd = atoi(arguments[2]);
    timeout_ms = count > 3 ? atoi(arguments[3]) : 0;
    timeout = (struct timespec){timeout_ms / 1000, timeout_ms % 1000 * 1000000};
    for (unsigned i = 0; i < BYTES / sizeof *words; i++)
        words[i] = i;
    setlinebuf(stdout);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    printf("%d\n", getpid());
    const long began_ms = now_ms(), result = call(arguments[1]);
    printf("%s %ld %.*s\n", result < 0 ? strerrorname_np(errno) : "returned",
           timeout_ms ? now_ms() - began_ms : result, *bytes ? SMALL : 0, bytes);
    return 0;
}
