#include "collector/breakpoints/keeper/client.h"

#include "collector/os/message.h"
#include "collector/os/procfs.h"
#include "preload/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

static struct {
    Board *board;
    bool closed;
    GQueue unsent, seize_orders;
    uint64_t asked, answered, answer; /* heddle is behind while the first two differ */
} client;

bool client_open(void)
{
    client.board = mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, KEEPER_BOARD, 0);
    return client.board != MAP_FAILED && fcntl(KEEPER_SOCKET, F_SETFL, O_NONBLOCK) == 0;
}

bool client_is_open(void)
{
    return !client.closed;
}

struct pollfd client_pollfd(void)
{
    return (struct pollfd){.fd = client.closed ? -1 : KEEPER_SOCKET,
                           .events = client.unsent.length ? POLLIN | POLLOUT : POLLIN};
}

/* Returns false if it must be retried. */
static bool send_report(const Report *report)
{
    const Task *task = task_find(report->tid);
    const bool shares_memory = task && task->traps->memory >= 0 &&
                               (report->kind == REPORT_IMAGE ||
                                (report->kind == REPORT_BORN && report->pid == report->tid));
    const int memory = shares_memory ? task->traps->memory : -1;
    return message_send(KEEPER_SOCKET, report, sizeof *report, memory) || errno != EAGAIN;
}

static void post(const Report *report)
{
    if (client.unsent.length || !send_report(report))
        g_queue_push_tail(&client.unsent, g_memdup2(report, sizeof *report));
}

static void tell_loss(Task *task)
{
    if (task->lost)
        post(&(Report){REPORT_LOST, task->pid, task->tid, .value = task->lost,
                       .since_ns = task->lost_since_ns});
    task->lost = 0;
}

void client_tell_losses(void)
{
    TASKS_FOR_EACH(task)
        tell_loss(task);
}

static void tell(Task *task, Report report)
{
    if (task) {
        tell_loss(task);
        report.pid = task->pid;
        report.tid = task->tid;
        report.held_from_us = task->held_from_us;
        report.held_until_us = task->held_until_us;
        task->held_from_us = task->held_until_us = 0;
    }
    post(&report);
}

/* A late order may be for code that has since been unloaded. */
static void insert_breakpoints(const Order *order)
{
    Task *task = task_find(order->tid);
    for (uint32_t i = 0; task && order->value == task->traps->generation && i < order->count; i++)
        if (!traps_insert(task->traps, &order->breakpoints[i]))
            client_tell(task, (Report){REPORT_REFUSED, .value = order->breakpoints[i].tag});
}

void client_serve(void)
{
    while (client.unsent.length && send_report(g_queue_peek_head(&client.unsent)))
        g_free(g_queue_pop_head(&client.unsent));
    Order order;
    const ssize_t size = recv(KEEPER_SOCKET, &order, sizeof order, MSG_DONTWAIT);
    if (size <= 0) {
        client.closed |= size == 0 || errno != EAGAIN;
    } else if (order.kind == ORDER_INSERT) {
        insert_breakpoints(&order);
    } else if (order.kind == ORDER_ANSWER) {
        client.answered = order.question;
        client.answer = order.value;
    } else {
        g_queue_push_tail(&client.seize_orders, g_memdup2(&order, sizeof order));
    }
}

Order *client_next_seize(void)
{
    return g_queue_pop_head(&client.seize_orders);
}

static bool is_reading_symbols(void)
{
    struct ucred heddle = {0};
    getsockopt(KEEPER_SOCKET, SOL_SOCKET, SO_PEERCRED, &heddle, &(socklen_t){sizeof heddle});
    g_autofree char *status = procfs_read("%d/status", heddle.pid);
    return client.board->reading_symbols && status && !strstr(status, "stop");
}

static bool await_answer(void)
{
    while (client.answered != client.asked && !client.closed) {
        struct pollfd fd = client_pollfd();
        if (poll(&fd, 1, STALL_LIMIT_MS) == 0 && !is_reading_symbols())
            return false;
        client_serve();
    }
    return client.answered == client.asked;
}

static bool is_behind(void)
{
    if (client.answered != client.asked)
        client_serve();
    return client.answered != client.asked;
}

static void send_question(Task *task, Report report, bool behind)
{
    report.question = ++client.asked;
    client.board->open_question = behind ? 0 : report.question;
    tell(task, report);
}

/* A parent is held until its child is known, since the call that it is in is the child's creator.
 */
void client_tell(Task *task, Report report)
{
    if (report.kind != REPORT_BORN || !report.other || is_behind()) {
        tell(task, report);
        return;
    }
    send_question(task, report, false);
    if (!await_answer())
        client.board->open_question = 0;
}

uint64_t client_ask(Task *task, Report report)
{
    const bool behind = is_behind();
    const bool about_code = report.kind == REPORT_IMAGE || report.kind == REPORT_MODULES;
    if (!behind || about_code)
        send_question(task, report, behind);
    if (!behind && await_answer())
        return client.answer;
    const bool is_lost = behind || atomic_exchange(&client.board->open_question, 0);
    if (about_code)
        client_tell(task, (Report){REPORT_TROUBLE, .value = TROUBLE_LATE});
    else if (is_lost && !client.closed && !task->lost++)
        task->lost_since_ns = (uint64_t)g_get_monotonic_time() * 1000;
    return 0;
}
