/* trace_speed FILE [EVENTS]: what made-up events cost to write and to load, one pattern a line. */
#include "trace/reader.h"
#include "trace/writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { RING = 4096, STACKS = 4096, THREADS = 16 };

typedef enum { STORM, MANY_PATHS, SERVER, ALL_NEW } Shapes;

static const struct {
    const char *name;
    Shapes shapes;
    size_t batch, threads;
} PATTERNS[] = {
    {"storm", STORM, RING, 1},
    {"8192-shapes", MANY_PATHS, RING, 1},
    {"server", SERVER, RING, 1},
    {"server-in-fours", SERVER, 4, THREADS},
    {"every-shape-new", ALL_NEW, RING, 1},
};

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* A thread's event number `n`, given the one before it. */
static TraceEvent next_event(Shapes shapes, uint64_t n, TraceEvent last, uint32_t random)
{
    TraceEvent event = {.time_ns = last.time_ns + 18 + (random & 3) + (random >> 2 & 3),
                        .stack = STACK_FIRST_DEFINED,
                        .boundary = n & 1,
                        .object = 0x55550000};
    if (shapes == MANY_PATHS) {
        event.stack = n & 1 ? last.stack : event.stack + (random >> 8) % STACKS;
    } else if (shapes == SERVER) {
        uint32_t step = (uint32_t)(n % 60);
        event.stack += (uint32_t)(n / 60 % 7) * 60 + step;
        event.object += step / 2 * 64;
        event.time_ns +=
            step % 15 ? step * 37 % 150 + (random >> 8) % 16 : 2000 + (random >> 8) % 4000;
    } else if (shapes == ALL_NEW) {
        event.stack += (uint32_t)(n % 24);
        event.object += n * 256 + (random >> 8) % 16 * 16;
    }
    return event;
}

static TraceWriter *begin(const char *path)
{
    TraceWriter *writer = trace_writer_open(path, &(TraceHost){.name = "host"}, 0, NULL);
    if (!writer)
        return NULL;
    trace_writer_add_process(writer, &(TraceProcess){.parent = NO_ID});
    trace_writer_add_function(writer, &(TraceFunction){.name = "::f", .module = NO_ID});
    for (uint32_t i = 0; i < THREADS; i++)
        trace_writer_add_thread(writer, &(TraceThread){.tid = i});
    for (uint32_t i = 0; i < 2; i++)
        trace_writer_add_boundary(writer, &(TraceBoundary){.role = ROLE_LOCK});
    for (uint32_t i = 0; i < STACKS; i++)
        trace_writer_stack(writer, STACK_WHOLE,
                           trace_writer_add_site(writer, &(TraceSite){NO_ID, i, 0}));
    return writer;
}

/* Returns the nanoseconds spent in the writer. */
static double write_events(TraceWriter *writer, size_t pattern, uint64_t total)
{
    static TraceEvent ring[RING];
    TraceEvent last[THREADS] = {0};
    uint64_t made[THREADS] = {0};
    size_t batch = PATTERNS[pattern].batch, threads = PATTERNS[pattern].threads;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double spent_ns = 0;
    for (uint64_t done = 0; done < total; done += RING) {
        for (size_t i = 0; i < RING; i++) {
            size_t thread = i / batch % threads;
            ring[i] = last[thread] = next_event(PATTERNS[pattern].shapes, made[thread]++,
                                                last[thread], g_rand_int(random));
        }
        double start_ns = cpu_ns();
        for (size_t i = 0, thread = 0; i < RING; i += batch, thread = (thread + 1) & (threads - 1))
            trace_writer_add_events(writer, (ThreadId)thread, ring + i, batch);
        if (done + RING >= total)
            trace_writer_finish(writer, 0);
        spent_ns += cpu_ns() - start_ns;
    }
    return spent_ns;
}

int main(int argc, char **argv)
{
    uint64_t total = argc > 2 ? strtoull(argv[2], NULL, 10) : 10000000;
    for (size_t pattern = 0; argc > 1 && pattern < G_N_ELEMENTS(PATTERNS); pattern++) {
        g_autoptr(TraceWriter) writer = begin(argv[1]);
        if (!writer)
            return 1;
        double write_ns = write_events(writer, pattern, total), start_ns = cpu_ns();
        g_autoptr(Trace) trace = trace_open(argv[1], NULL);
        if (!trace)
            return 1;
        double load_ns = cpu_ns() - start_ns, calls = trace_summary(trace)->calls;
        printf("%-16s %5.2f bytes, %5.2f ns to write, %5.2f ns to load\n", PATTERNS[pattern].name,
               (double)trace_summary(trace)->bytes / calls, write_ns / calls, load_ns / calls);
    }
    return argc < 2;
}
