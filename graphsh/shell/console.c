#include "graphsh/shell/console.h"

#include "graphsh/format/visible.h"
#include "graphsh/model/progress.h"
#include "graphsh/shell/open_drafts.h"
#include "graphsh/shell/pager.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum { TICK_NS = 100000000, QUIET_US = 500000, TITLE_WIDTH = 32, SPARE_ROWS = 2 };

/* A watcher thread draws the progress line and acts on SIGINT. It shares all this under `lock`. */
static struct {
    bool is_active, is_watched, work_has_ended;
    pthread_t watcher;
    struct sigaction old_sigint;
    char *title;
    int64_t start_us, last_output_us;
    bool may_show_progress, shows_progress, in_mid_line;

    FILE *stream, *real_stdout; /* `stream` stands in for stdout, if that is a terminal */
    bool may_page, is_closed;
    struct winsize size;
    size_t rows, column; /* that the output has taken */
    bool in_escape;
    GString *held;  /* output that waits to see whether it fills the screen */
    GString *notes; /* that wait for the pager to end */
} console;
static unsigned depth; /* of console_begin() */
static GMutex lock;
static sem_t wakeup;

static struct winsize size_of(int descriptor)
{
    struct winsize size = {0};
    ioctl(descriptor, TIOCGWINSZ, &size);
    return (struct winsize){.ws_row = size.ws_row ?: 24, .ws_col = size.ws_col ?: 80};
}

static bool is_capable_terminal(int descriptor)
{
    return isatty(descriptor) && strcmp(g_getenv("TERM") ?: "dumb", "dumb") != 0;
}

static void erase_progress(void)
{
    if (console.shows_progress)
        (void)fputs(ERASE_LINE, stderr);
    console.shows_progress = false;
}

static void release_held(void)
{
    if (!console.held || console.held->len == 0 || pager_is_running())
        return;
    erase_progress();
    (void)fwrite(console.held->str, 1, console.held->len, console.real_stdout);
    (void)fflush(console.real_stdout);
    console.in_mid_line = console.held->str[console.held->len - 1] != '\n';
    console.last_output_us = g_get_monotonic_time();
    g_string_truncate(console.held, 0);
    console.rows = 0;
}

/* Near enough: every character is taken to be one column wide. */
static void count_rows(const char *bytes, size_t size)
{
    for (const char *at = bytes; at < bytes + size; at++) {
        if (console.in_escape || *at == '\033') {
            console.in_escape = *at != 'm';
        } else if (*at == '\n' ||
                   ((*at & 0xc0) != 0x80 && console.column++ == console.size.ws_col)) {
            console.rows++;
            console.column = *at != '\n';
        }
    }
}

static void hold(const char *bytes, size_t size)
{
    g_string_append_len(console.held, bytes, (gssize)size);
    count_rows(bytes, size);
    if (console.may_page && console.rows + SPARE_ROWS <= console.size.ws_row)
        return;
    erase_progress();
    console.may_page = console.may_page && pager_start();
    if (console.may_page)
        console.is_closed = !pager_write(console.held->str, console.held->len);
    else
        release_held();
}

static ssize_t write_output(G_GNUC_UNUSED void *cookie, const char *bytes, size_t size)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!pager_is_running())
        hold(bytes, size);
    else if (!console.is_closed)
        console.is_closed = !pager_write(bytes, size);
    return (ssize_t)size;
}

static void draw_progress(int64_t elapsed_us)
{
    Progress progress = progress_now();
    g_autoptr(GString) line = g_string_new(console.title);
    if (progress.stage)
        g_string_append_printf(line, ": %s", progress.stage);
    if (progress.total > 0)
        g_string_append_printf(line, ", %.0f%%",
                               100 * MIN((double)progress.done / (double)progress.total, 1));
    g_string_append_printf(line, " (%.1f s)", (double)elapsed_us / G_USEC_PER_SEC);
    /* A line that wraps cannot be erased. */
    text_shorten(line, size_of(STDERR_FILENO).ws_col - 1U);
    (void)fprintf(stderr, "\r%s\033[K", line->str);
    console.shows_progress = true;
}

static void tick(void)
{
    int64_t now_us = g_get_monotonic_time();
    if (pager_is_running() || now_us - console.last_output_us < QUIET_US)
        return;
    release_held();
    if (console.may_show_progress && !console.in_mid_line && tcgetpgrp(STDERR_FILENO) == getpgrp())
        draw_progress(now_us - console.start_us);
}

void console_clear_line(void)
{
    if (is_capable_terminal(STDERR_FILENO))
        (void)fputs(console.in_mid_line ? "\n" : ERASE_LINE, stderr);
}

G_GNUC_NORETURN static void end_by_interrupt(void)
{
    open_drafts_discard();
    if (pager_is_running())
        pager_finish();
    console_clear_line();
    sigset_t none;
    sigemptyset(&none);
    (void)signal(SIGINT, SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    (void)raise(SIGINT);
    abort();
}

static void *watch(G_GNUC_UNUSED void *unused)
{
    for (;;) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_sec += (until.tv_nsec + TICK_NS) / 1000000000;
        until.tv_nsec = (until.tv_nsec + TICK_NS) % 1000000000;
        sem_clockwait(&wakeup, CLOCK_MONOTONIC, &until);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
        if (progress_interrupted())
            end_by_interrupt();
        if (console.work_has_ended)
            return NULL;
        tick();
    }
}

static void note_interrupt(G_GNUC_UNUSED int signal_number)
{
    progress_set_interrupted(true);
    sem_post(&wakeup);
}

static void start_watcher(void)
{
    /* Signals must reach the thread that works, to end its system calls. */
    sigset_t all, old;
    sigfillset(&all);
    sem_init(&wakeup, 0, 0);
    pthread_sigmask(SIG_BLOCK, &all, &old);
    console.is_watched = pthread_create(&console.watcher, NULL, watch, NULL) == 0;
    sigaction(SIGINT, NULL, &console.old_sigint);
    /* Without a watcher, nothing would act on a signal that was only noted. */
    struct sigaction action = {.sa_handler = console.is_watched ? note_interrupt : SIG_DFL};
    if (console.old_sigint.sa_handler != SIG_IGN)
        sigaction(SIGINT, &action, NULL);
    /* This comes last, as the watcher may already have drawn a line that SIGINT must erase. */
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void stand_in_for_stdout(void)
{
    console.stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_output});
    if (!console.stream)
        return;
    (void)setvbuf(console.stream, NULL, _IOLBF, BUFSIZ);
    console.size = size_of(STDOUT_FILENO);
    console.may_page = isatty(STDIN_FILENO) && pager_command();
    console.held = g_string_new(NULL);
    console.real_stdout = stdout;
    stdout = console.stream;
}

/* What reads a pipe may be a pager, and have the screen. */
static bool stdout_is_pipe(void)
{
    struct stat status;
    return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

void console_begin(const char *title)
{
    if (++depth > 1)
        return;
    progress_begin(NULL, 0);
    if (!isatty(STDIN_FILENO) && !isatty(STDOUT_FILENO) && !isatty(STDERR_FILENO))
        return;
    memset(&console, 0, sizeof console);
    console.is_active = true;
    GString *shown = g_string_new(NULL);
    text_append_visible(shown, title);
    text_shorten(shown, TITLE_WIDTH);
    console.title = g_string_free(shown, false);
    console.notes = g_string_new(NULL);
    console.start_us = console.last_output_us = g_get_monotonic_time();
    console.may_show_progress = is_capable_terminal(STDERR_FILENO) && !stdout_is_pipe();
    if (isatty(STDOUT_FILENO))
        stand_in_for_stdout();
    start_watcher();
}

void console_end_work(void)
{
    if (depth > 1 || !console.is_active)
        return;
    (void)fflush(stdout);
    g_mutex_lock(&lock);
    console.work_has_ended = true;
    g_mutex_unlock(&lock);
    sem_post(&wakeup);
    if (console.is_watched)
        pthread_join(console.watcher, NULL);
    erase_progress();
}

void console_end(void)
{
    if (--depth > 0 || !console.is_active)
        return;
    if (console.stream) {
        stdout = console.real_stdout;
        (void)fclose(g_steal_pointer(&console.stream));
        bool was_paged = pager_is_running();
        if (was_paged && pager_finish())
            g_string_truncate(console.held, 0);
        else if (was_paged)
            g_string_append(console.notes, "graphsh: PAGER cannot be run, so the output was cut "
                                           "short; set it to a pager, or to cat\n");
        release_held();
        g_string_free(g_steal_pointer(&console.held), true);
        if (was_paged)
            progress_set_interrupted(false);
    }
    sigaction(SIGINT, &console.old_sigint, NULL);
    (void)fputs(console.notes->str, stderr);
    g_string_free(console.notes, true);
    g_free(console.title);
    console.is_active = false;
}

void console_note(const char *line)
{
    if (console.stream)
        (void)fflush(console.stream);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (pager_is_running()) {
        g_string_append_printf(console.notes, "%s\n", line);
        return;
    }
    release_held();
    erase_progress();
    (void)fprintf(stderr, "%s\n", line);
}

void console_make_way(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    release_held();
    erase_progress();
    console.may_show_progress = false;
}

size_t console_width(void)
{
    return stdout == console.stream ? console.size.ws_col : 0;
}

bool console_is_closed(void)
{
    return stdout == console.stream && console.is_closed;
}

bool console_has_colour(int descriptor)
{
    return (descriptor != STDOUT_FILENO || stdout == console.stream) &&
           is_capable_terminal(descriptor) && !*(g_getenv("NO_COLOR") ?: "");
}
