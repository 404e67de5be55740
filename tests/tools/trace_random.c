/* trace_random FILE SEED EVENTS: writes a senseless but valid trace that uses every record. */
#include "trace/writer.h"

#include <stdlib.h>

enum { THREADS = 3, FUNCTIONS = 12, SITES = 30, STACKS = 40, BOUNDARIES = 5, LONGEST_RUN = 40 };

static uint32_t below(uint32_t limit)
{
    return g_random_int() % limit;
}

static uint64_t any_size(void)
{
    return ((uint64_t)g_random_int() << 32 | g_random_int()) >> below(64);
}

static void define_program(TraceWriter *writer)
{
    trace_writer_add_process(writer, &(TraceProcess){100, ORIGIN_START, NO_ID, "/bin/sh", 0});
    trace_writer_add_process(writer, &(TraceProcess){101, ORIGIN_FORK, 0, "/bin/sh", 1});
    trace_writer_add_process(
        writer, &(TraceProcess){101, ORIGIN_EXEC, NO_ID, "/bin/\033[2J\n\xc2\x9b\xff", 2});
    trace_writer_add_module(writer, &(TraceModule){"libx", "/lib/libx.so", "ab12"});
    trace_writer_add_mapping(writer, &(TraceMapping){0, 0, 0x1000, 0x2000, 0x1000, 0});
    for (ThreadId id = 0; id < THREADS; id++) {
        trace_writer_add_thread(writer, &(TraceThread){.process = id, .tid = 200 + id});
        trace_writer_update_thread(writer, id, &(TraceThreadState){.name = "worker"});
        trace_writer_add_descriptor(writer, &(TraceDescriptor){id, 3, CHANNEL_TCP, 77, 0, 0,
                                                               "127.0.0.1:1", "127.0.0.1:2", 1});
    }
    trace_writer_add_address(writer, 1, "127.0.0.1:53");
    trace_writer_add_note(writer, &(TraceNote){NOTE_MARK, 5, "ring\a"});
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        g_autofree char *name = g_strdup_printf("::f\t%u", i % 8);
        trace_writer_add_function(writer, &(TraceFunction){.name = name, .address = below(2)});
    }
    const Role roles[BOUNDARIES] = {ROLE_LOCK, ROLE_RECEIVE, ROLE_FORK, ROLE_FUNCTION, ROLE_SAMPLE};
    for (uint32_t i = 0; i < BOUNDARIES; i++)
        trace_writer_add_boundary(
            writer, &(TraceBoundary){roles[i] == ROLE_SAMPLE ? NO_ID : i, roles[i], 0, 0});
    for (uint32_t i = 0; i < SITES; i++)
        trace_writer_add_site(writer, &(TraceSite){0, i, below(FUNCTIONS)});
    for (StackId last = STACK_CUT; last + 1 < STACKS;) {
        StackId stack = trace_writer_stack(writer, below(last + 1), below(SITES));
        last = MAX(last, stack);
    }
}

static void name_sites(TraceWriter *writer)
{
    for (uint32_t n = 0; n < SITES; n++) {
        TraceSiteFrame frames[3];
        for (uint32_t i = 0; i < G_N_ELEMENTS(frames); i++)
            frames[i] = (TraceSiteFrame){below(FUNCTIONS),
                                         i       ? FRAME_INLINED
                                         : n % 3 ? 0
                                                 : FRAME_LINKER,
                                         i, "x.c", n};
        trace_writer_name_site(writer, below(SITES), frames, below(4),
                               below(2) ? NO_ID : below(FUNCTIONS));
    }
}

static TraceEvent any_event(void)
{
    return (TraceEvent){.stack = below(STACKS),
                        .boundary = (uint16_t)below(BOUNDARIES),
                        .phase = (uint8_t)below(7),
                        .flags = (uint8_t)below(32),
                        .object = below(2) ? below(4) : any_size(),
                        .value = any_size()};
}

static void add_events(TraceWriter *writer, uint64_t total)
{
    TraceEvent habit[LONGEST_RUN], run[LONGEST_RUN];
    for (size_t i = 0; i < LONGEST_RUN; i++)
        habit[i] = any_event();
    uint64_t time_ns[THREADS] = {0};
    for (uint64_t done = 0; done < total;) {
        ThreadId thread = below(THREADS);
        uint32_t count = below(LONGEST_RUN);
        bool habitual = below(5) == 0;
        for (uint32_t i = 0; i < count; i++) {
            run[i] = habitual ? habit[i] : any_event();
            run[i].time_ns = time_ns[thread] += below(2) ? below(300) : below(100000);
        }
        trace_writer_add_events(writer, thread, run, count);
        done += count;
        if (below(20) == 0)
            trace_writer_add_gap(writer, &(TraceGap){thread, time_ns[thread], time_ns[thread], 7});
        if (below(50) == 0)
            trace_writer_flush(writer);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    g_random_set_seed((guint32)strtoul(argv[2], NULL, 10));
    g_autoptr(TraceWriter) writer =
        trace_writer_open(argv[1], &(TraceHost){"box", "boot", 1, 2, GROUP_LOCK}, 0, NULL);
    if (!writer)
        return 1;
    trace_writer_set_section_size(writer, strtoull(argv[3], NULL, 10) * 9 / 10);
    define_program(writer);
    add_events(writer, strtoull(argv[3], NULL, 10));
    name_sites(writer);
    trace_writer_end_process(writer, 0, 9);
    trace_writer_finish(writer, 10);
    return 0;
}
