#include "collector/attach/helper.h"

#include "collector/attach/confinement.h"
#include "collector/attach/inject.h"
#include "collector/attach/inspect.h"
#include "collector/attach/probe_questions.h"
#include "collector/os/message.h"
#include "collector/shim/shared_memory.h"
#include "common/arrays.h"
#include "common/fail.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

struct Helper {
    pid_t pid;
    int socket;
    BlockedCalls *blocked; /* these two from the first order on */
    BoundaryId sample;
};

/* The helper gets an AttachOrder for each process, and answers with these. */
typedef struct {
    enum {
        REPORT_THREAD,
        REPORT_STOPPED,  /* the threads are held until a byte comes back */
        REPORT_QUESTION, /* a ProbeQuestion follows */
        REPORT_DONE,     /* with the failure, or "" */
    } kind;
    union {
        ThreadSnapshot snapshot;
        char failure[1024];
    };
} HelperReport;

static bool send_report(int socket, const HelperReport *report, size_t body_bytes)
{
    return send(socket, report, offsetof(HelperReport, snapshot) + body_bytes, MSG_NOSIGNAL) > 0;
}

static bool pass_snapshot(const ThreadSnapshot *snapshot, void *context)
{
    const int socket = *(int *)context;
    HelperReport report = {.kind = snapshot ? REPORT_THREAD : REPORT_STOPPED};
    if (!snapshot)
        return send_report(socket, &report, 0) && recv(socket, &(char){0}, 1, 0) == 1;
    report.snapshot = *snapshot;
    return send_report(socket, &report, snapshot_bytes(snapshot));
}

static bool announce_question(int socket)
{
    return send_report(socket, &(HelperReport){.kind = REPORT_QUESTION}, 0);
}

/* A heddle that has been stopped must not keep the program stopped too. */
static void set_timeout(int socket, time_t seconds)
{
    const struct timeval limit = {.tv_sec = seconds};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

/* Returns whether the process is as the order wants it. */
static bool carry_out(const AttachOrder *order, int shared_fd, int socket, GError **error)
{
    if (order->kind == ORDER_JUDGE_FILTERS)
        return confinement_admits_shim(order->pid, error);
    set_timeout(socket, STALL_LIMIT_MS / 1000);
    const bool entered = order->kind == ORDER_REPORT_THREADS
                             ? report_threads(order, pass_snapshot, &socket, error)
                             : inject_shim(order, shared_fd, pass_snapshot, &socket, error);
    set_timeout(socket, 0);
    if (entered && order->wants_probes)
        probe_questions_ask(order->pid, socket, announce_question);
    return entered;
}

static void serve(int socket, pid_t collector_pid)
{
    /* Signals to heddle's process group must not reach the helper. */
    setsid();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_NAME, HELPER_NAME);
    g_autoptr(GArray) hooked = ARRAY_OF(Hooked), memories = ARRAY_OF(int);
    AttachOrder order;
    int shared_fd = -1;
    /* Anything shorter is a late answer, to an order that was given up. */
    for (ssize_t size; (size = message_receive(socket, &order, sizeof order, &shared_fd)) > 0;) {
        if (size != sizeof order)
            continue;
        g_autoptr(GError) error = NULL;
        const bool entered = carry_out(&order, shared_fd, socket, &error);
        if (shared_fd >= 0) {
            const Hooked process = {order.pid, order.inode};
            g_array_append_val(hooked, process);
            g_array_append_vals(memories, &(int){shared_memory_reopen(shared_fd)}, 1);
            close(shared_fd);
        }
        if (shared_fd >= 0 && !entered)
            inject_undo(&g_array_index(hooked, Hooked, hooked->len - 1), 1, collector_pid);
        HelperReport report = {.kind = REPORT_DONE};
        g_strlcpy(report.failure, entered ? "" : error->message, sizeof report.failure);
        send_report(socket, &report, sizeof report.failure);
    }
    inject_undo((const Hooked *)hooked->data, hooked->len, collector_pid);
    FOR_EACH(int, memory, memories)
        if (shared_memory_is_orphaned(*memory))
            shared_memory_release_rings(*memory);
}

Helper *helper_new(GError **error)
{
    const pid_t collector_pid = getpid();
    int pair[2];
    const pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) ? -1 : fork();
    if (pid < 0) {
        fail(error, "cannot start a process: %s", g_strerror(errno));
        return NULL;
    }
    close(pair[pid ? 1 : 0]);
    if (pid == 0) {
        serve(pair[1], collector_pid);
        _exit(0);
    }
    Helper *helper = g_new(Helper, 1);
    *helper = (Helper){pid, pair[0], .blocked = NULL};
    return helper;
}

static bool send_order(Helper *helper, Collector *collector, const Watcher *watcher,
                       const char *shim, pid_t pid, GError **error)
{
    const int shared_fd = collector_adopt(collector, pid, error);
    if (shared_fd < 0)
        return false;
    struct stat file = {0};
    fstat(shared_fd, &file);
    AttachOrder order = {.kind = ORDER_INJECT,
                         .pid = pid,
                         .groups = collector_capture(collector)->recording->groups,
                         .inode = file.st_ino,
                         .wants_probes = watcher_wants_probes(watcher)};
    g_autofree char *invitation = collector_invitation(collector);
    g_strlcpy(order.request.socket_value, invitation, sizeof order.request.socket_value);
    g_strlcpy(order.request.shim_path, shim, sizeof order.request.shim_path);
    const bool sent = message_send(helper->socket, &order, sizeof order, shared_fd);
    close(shared_fd);
    return sent || fail(error, HELPER_NAME " has died");
}

static BoundaryId add_sample_boundary(Recording *recording)
{
    RECORDING_LOCKED(recording);
    return boundaries_add_sample(recording->writer);
}

static void answer_question(const Helper *helper, Watcher *watcher, pid_t pid)
{
    g_autofree ProbeQuestion *question = g_malloc(MAX_QUESTION_BYTES);
    if (recv(helper->socket, question, MAX_QUESTION_BYTES, 0) > 0)
        watcher_put_probes(watcher, pid, question, helper->socket);
}

static bool read_reports(Helper *helper, Capture *capture, Watcher *watcher, pid_t pid,
                         GError **error)
{
    if (!helper->blocked) {
        helper->sample = add_sample_boundary(capture->recording);
        helper->blocked = blocked_new(capture->recording);
    }
    for (HelperReport report; recv(helper->socket, &report, sizeof report, 0) > 0;) {
        if (report.kind == REPORT_DONE)
            return !*report.failure || fail(error, "%s", report.failure);
        if (report.kind == REPORT_THREAD)
            snapshot_record(&report.snapshot, capture->tasks, pid, helper->sample, helper->blocked);
        else if (report.kind == REPORT_QUESTION)
            answer_question(helper, watcher, pid);
        else
            send(helper->socket, "", 1, MSG_NOSIGNAL);
    }
    return fail(error, HELPER_NAME " has died");
}

bool helper_attach(Helper *helper, Collector *collector, Watcher *watcher, const char *shim,
                   pid_t pid, GError **error)
{
    return send_order(helper, collector, watcher, shim, pid, error) &&
           read_reports(helper, collector_capture(collector), watcher, pid, error);
}

bool helper_snapshot(Helper *helper, Capture *capture, pid_t pid, GError **error)
{
    message_send(helper->socket, &(AttachOrder){ORDER_REPORT_THREADS, .pid = pid},
                 sizeof(AttachOrder), -1);
    return read_reports(helper, capture, NULL, pid, error);
}

bool helper_judge_filters(Helper *helper, pid_t pid, GError **error)
{
    HelperReport report;
    message_send(helper->socket, &(AttachOrder){ORDER_JUDGE_FILTERS, .pid = pid},
                 sizeof(AttachOrder), -1);
    if (recv(helper->socket, &report, sizeof report, 0) <= 0)
        return fail(error, HELPER_NAME " has died");
    return !*report.failure || fail(error, "%s", report.failure);
}

void helper_free(Helper *helper)
{
    g_clear_pointer(&helper->blocked, blocked_free);
    /* Unlike close, this reaches the helper even if a later child inherited the socket. */
    shutdown(helper->socket, SHUT_RDWR);
    close(helper->socket);
    waitpid(helper->pid, NULL, 0);
    g_free(helper);
}
