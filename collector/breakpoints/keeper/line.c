#include "collector/breakpoints/keeper/line.h"

#include "collector/os/message.h"
#include "collector/os/procfs.h"
#include "preload/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

typedef struct {
    OrderKind kind;
    pid_t pid;
} Take;

static struct {
    Board *board;
    bool closed;
    GQueue unsent, takes;
    uint64_t asked, answered, answer; /* while the first two differ, heddle is behind */
} line;

bool line_open(void)
{
    line.board = mmap(NULL, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, KEEPER_BOARD, 0);
    return line.board != MAP_FAILED && fcntl(KEEPER_SOCKET, F_SETFL, O_NONBLOCK) == 0;
}

bool line_is_open(void)
{
    return !line.closed;
}

struct pollfd line_wish(void)
{
    return (struct pollfd){.fd = line.closed ? -1 : KEEPER_SOCKET,
                           .events = line.unsent.length ? POLLIN | POLLOUT : POLLIN};
}

/* False if it must be tried again. */
static bool send_report(const Report *report)
{
    const Task *task = task_find(report->tid);
    const bool shares_memory = task && task->space->memory >= 0 &&
                               (report->kind == REPORT_IMAGE ||
                                (report->kind == REPORT_BORN && report->pid == report->tid));
    const int memory = shares_memory ? task->space->memory : -1;
    return message_send(KEEPER_SOCKET, report, sizeof *report, memory) || errno != EAGAIN;
}

static void post(const Report *report)
{
    if (line.unsent.length || !send_report(report))
        g_queue_push_tail(&line.unsent, g_memdup2(report, sizeof *report));
}

static void tell_loss(Task *task)
{
    if (task->lost)
        post(&(Report){REPORT_LOST, task->pid, task->tid, .value = task->lost,
                       .since_ns = task->lost_since_ns});
    task->lost = 0;
}

void line_tell_losses(void)
{
    g_autoptr(GList) tasks = tasks_list();
    for (const GList *item = tasks; item; item = item->next)
        tell_loss(item->data);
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
static void plant(const Order *order)
{
    Task *task = task_find(order->tid);
    for (uint32_t i = 0; task && order->value == task->space->generation && i < order->count; i++)
        if (!space_plant(task->space, &order->breakpoints[i]))
            line_tell(task, (Report){REPORT_REFUSED, .value = order->breakpoints[i].tag});
}

void line_serve(void)
{
    while (line.unsent.length && send_report(g_queue_peek_head(&line.unsent)))
        g_free(g_queue_pop_head(&line.unsent));
    Order order;
    const ssize_t size = recv(KEEPER_SOCKET, &order, sizeof order, MSG_DONTWAIT);
    if (size <= 0) {
        line.closed |= size == 0 || errno != EAGAIN;
    } else if (order.kind == ORDER_INSERT) {
        plant(&order);
    } else if (order.kind == ORDER_ANSWER) {
        line.answered = order.question;
        line.answer = order.value;
    } else {
        g_queue_push_tail(&line.takes, g_memdup2(&(Take){order.kind, order.tid}, sizeof(Take)));
    }
}

bool line_next_take(OrderKind *kind, pid_t *pid)
{
    g_autofree Take *take = g_queue_pop_head(&line.takes);
    if (take) {
        *kind = take->kind;
        *pid = take->pid;
    }
    return take != NULL;
}

static bool is_reading_symbols(void)
{
    struct ucred heddle = {0};
    getsockopt(KEEPER_SOCKET, SOL_SOCKET, SO_PEERCRED, &heddle, &(socklen_t){sizeof heddle});
    g_autofree char *status = procfs_read("%d/status", heddle.pid);
    return line.board->reading_symbols && status && !strstr(status, "stop");
}

static bool await_answer(void)
{
    while (line.answered != line.asked && !line.closed) {
        struct pollfd wish = line_wish();
        if (poll(&wish, 1, STALL_LIMIT_MS) == 0 && !is_reading_symbols())
            return false;
        line_serve();
    }
    return line.answered == line.asked;
}

static bool is_behind(void)
{
    if (line.answered != line.asked)
        line_serve();
    return line.answered != line.asked;
}

static void pose(Task *task, Report report, bool behind)
{
    report.question = ++line.asked;
    line.board->open_question = behind ? 0 : report.question;
    tell(task, report);
}

/* A parent is held until its child is known, since the call that it is in is the child's creator.
 */
void line_tell(Task *task, Report report)
{
    if (report.kind != REPORT_BORN || !report.other || is_behind()) {
        tell(task, report);
        return;
    }
    pose(task, report, false);
    if (!await_answer())
        line.board->open_question = 0;
}

uint64_t line_ask(Task *task, Report report)
{
    const bool behind = is_behind();
    const bool about_code = report.kind == REPORT_IMAGE || report.kind == REPORT_MODULES;
    if (!behind || about_code)
        pose(task, report, behind);
    if (!behind && await_answer())
        return line.answer;
    const bool unheard = behind || atomic_exchange(&line.board->open_question, 0);
    if (about_code)
        line_tell(task, (Report){REPORT_TROUBLE, .value = TROUBLE_LATE});
    else if (unheard && !line.closed && !task->lost++)
        task->lost_since_ns = (uint64_t)g_get_monotonic_time() * 1000;
    return 0;
}
