/* A window has what the whole trace has for its time, wherever the file's sections begin. */
#include "tests/unit/trace_fixture.h"

#include <errno.h>

enum { THREADS = 2, STEPS = 3000, MOST_HELD = 4 };

/* A call as it was made. Its object is its own. */
typedef struct {
    ThreadId thread;
    BoundaryId boundary;
    uint64_t object, start_ns, end_ns;
    uint64_t bears_until_ns; /* when it returned, or its lock was released */
} MadeCall;

static Trace *load(uint64_t from_ns, uint64_t to_ns)
{
    g_autoptr(TraceFile) file = trace_file_open(PATH, NULL);
    Trace *trace =
        trace_file_load(file, (TraceWindow){.from_ns = from_ns, .to_ns = to_ns}, NULL, NULL);
    assert_null(trace_summary(trace)->damage);
    return trace;
}

static void make_call(TraceWriter *writer, GArray *made, GArray *held, ThreadId thread,
                      uint64_t *now_ns)
{
    MadeCall call = {thread, (BoundaryId)g_random_int_range(LOCK, RECV + 1), made->len + 1, 0, 0,
                     0};
    call.start_ns = call.end_ns = *now_ns += (uint64_t)g_random_int_range(1, 300);
    if (call.boundary == (held->len == 0 ? UNLOCK : held->len == MOST_HELD ? LOCK : NO_ID))
        call.boundary = RECV;
    if (call.boundary == UNLOCK) {
        const guint index = (guint)g_random_int_range(0, (int)held->len);
        MadeCall *lock = &g_array_index(made, MadeCall, g_array_index(held, guint, index));
        g_array_remove_index(held, index);
        lock->bears_until_ns = call.start_ns;
        call.object = lock->object;
    }
    const bool waits = call.boundary == RECV || (call.boundary == LOCK && g_random_boolean());
    const CallId number = trace_writer_next_call(writer);
    EMIT(writer, thread, call.start_ns, .boundary = (uint16_t)call.boundary,
         .phase = waits ? PHASE_ENTER : PHASE_WHOLE, .object = call.object);
    if (waits) {
        call.end_ns = *now_ns += (uint64_t)g_random_int_range(1, 2000);
        EMIT(writer, thread, call.end_ns, .boundary = (uint16_t)call.boundary, .phase = PHASE_EXIT);
    }
    if (call.boundary == RECV)
        trace_writer_add_message(writer,
                                 &(TraceMessage){number, number, .bytes = call.object,
                                                 .protocol = "", .operation = "", .status = ""});
    call.bears_until_ns = call.boundary == LOCK ? UINT64_MAX : call.end_ns;
    if (call.boundary == LOCK)
        g_array_append_val(held, made->len);
    g_array_append_val(made, call);
}

static void check_window(const GArray *made, uint64_t from_ns, uint64_t to_ns)
{
    g_autoptr(Trace) trace = load(from_ns, to_ns);
    uint32_t expected = 0, receives = 0;
    for (ThreadId thread = 0; thread < THREADS; thread++) {
        CallId id = 0;
        for (const MadeCall *call = (MadeCall *)made->data;
             call < (MadeCall *)made->data + made->len; call++) {
            if (call->thread != thread || call->start_ns > to_ns || call->bears_until_ns < from_ns)
                continue;
            while (id < trace_summary(trace)->calls && trace_call(trace, id).thread != thread)
                id++;
            assert_in_range(id, 0, trace_summary(trace)->calls - 1);
            const TraceCall got = trace_call(trace, id++);
            assert_int_equal(got.object, call->object);
            assert_int_equal(got.start_ns, call->start_ns);
            assert_int_equal((got.flags & CALL_RETURNED) != 0, call->end_ns <= to_ns);
            assert_int_equal(got.end_ns, call->end_ns <= to_ns ? call->end_ns : call->start_ns);
            expected++;
            receives += call->boundary == RECV;
        }
    }
    assert_int_equal(trace_summary(trace)->calls, expected);
    assert_int_equal(trace_summary(trace)->messages, receives);
    for (uint32_t i = 0; i < receives; i++)
        assert_int_equal(trace_call(trace, trace_message(trace, i).first_call).object,
                         trace_message(trace, i).bytes);
}

static void test_a_window_has_its_calls_and_those_pending_at_its_start(void **state G_GNUC_UNUSED)
{
    g_random_set_seed(1);
    for (uint64_t section_items = 1; section_items < 100000; section_items *= 30) {
        TraceWriter *writer = begin();
        trace_writer_set_section_size(writer, section_items);
        g_autoptr(GArray) made = g_array_new(false, false, sizeof(MadeCall));
        GArray *held[THREADS] = {g_array_new(false, false, sizeof(guint)),
                                 g_array_new(false, false, sizeof(guint))};
        uint64_t now_ns[THREADS] = {0};
        for (int step = 0; step < STEPS; step++) {
            const ThreadId behind = now_ns[1] < now_ns[0];
            make_call(writer, made, held[behind], behind, &now_ns[behind]);
        }
        trace_close(finish(writer));
        for (int i = 0; i < 60; i++) {
            const uint64_t from_ns = g_random_int() % MIN(now_ns[0], now_ns[1]);
            check_window(made, from_ns, from_ns + g_random_int() % (i % 2 ? 500 : 200000));
        }
        g_array_unref(held[0]);
        g_array_unref(held[1]);
    }
}

/* Ends the trace after many sections in which thread 1 is busy, and counts the earlier calls. */
static uint32_t count_carried(TraceWriter *writer)
{
    trace_writer_set_section_size(writer, 1);
    for (uint64_t time_ns = 100; time_ns < 1000; time_ns++)
        EMIT(writer, 1, time_ns, .boundary = RECV);
    trace_close(finish(writer));
    g_autoptr(Trace) trace = load(990, 2000);
    return trace_summary(trace)->calls - 10;
}

static void test_a_lock_that_may_not_be_held_is_not_carried(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    EMIT(writer, 0, 1, .boundary = LOCK, .object = 8);
    assert_int_equal(count_carried(writer), 1);

    writer = begin();
    EMIT(writer, 0, 1, .boundary = LOCK, .object = 8);
    EMIT(writer, 0, 2, .boundary = LOCK, .phase = PHASE_FAILED, .value = (uint64_t)-EBUSY);
    assert_int_equal(count_carried(writer), 0);

    writer = begin();
    EMIT(writer, 1, 2, .boundary = UNLOCK, .object = 8);
    EMIT(writer, 0, 1, .boundary = LOCK, .object = 8);
    assert_int_equal(count_carried(writer), 0);

    writer = begin();
    EMIT(writer, 0, 1, .boundary = LOCK, .object = 8);
    trace_writer_add_gap(writer, &(TraceGap){0, 2, 3, 1});
    assert_int_equal(count_carried(writer), 0);
}

static void test_a_call_is_carried_only_while_it_can_be_under_way(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    EMIT(writer, 0, 1, .boundary = RECV, .phase = PHASE_ENTER, .flags = EVENT_PROBED);
    EMIT(writer, 0, 2, .boundary = RECV, .phase = PHASE_ENTER);
    assert_int_equal(count_carried(writer), 2);

    writer = begin();
    EMIT(writer, 0, 1, .boundary = RECV, .phase = PHASE_ENTER, .flags = EVENT_PROBED);
    EMIT(writer, 1, 2, .phase = PHASE_END, .object = 1);
    assert_int_equal(count_carried(writer), 0);

    writer = begin();
    EMIT(writer, 0, 1, .boundary = RECV, .phase = PHASE_ENTER);
    EMIT(writer, 0, 2, .boundary = UNLOCK);
    assert_int_equal(count_carried(writer), 0);

    writer = begin();
    EMIT(writer, 0, 1, .boundary = RECV, .phase = PHASE_ENTER);
    trace_writer_update_thread(writer, 0, &(TraceThreadState){.end_ns = 5});
    assert_int_equal(count_carried(writer), 0);
}

/* Each second has a thread and a connection of its own, and a thousand calls. */
static uint64_t run_for(uint64_t seconds)
{
    enum { SECOND_NS = 1000000000, LAST_SECONDS = 10, TICKS = 10, CALLS_PER_TICK = 100 };
    TraceWriter *writer = trace_writer_new();
    assert_true(trace_writer_begin(writer, PATH, &(TraceHost){0},
                                   (TraceLimits){.last_ns = (uint64_t)LAST_SECONDS * SECOND_NS},
                                   NULL));
    assert_true(destination_publish(trace_writer_destination(writer), NULL));
    trace_writer_add_process(writer, &(TraceProcess){.pid = 1, .parent = NO_ID});
    trace_writer_add_boundary(writer,
                              &(TraceBoundary){add_function(writer, "::recv"), ROLE_RECEIVE, 0, 0});
    uint64_t now_ns = 0, most_bytes = 0;
    for (uint64_t second = 0; second < seconds; second++) {
        const ThreadId thread = trace_writer_add_thread(writer, &(TraceThread){.start_ns = now_ns});
        trace_writer_add_descriptor(writer, &(TraceDescriptor){.handle = second << 32 | 3});
        for (int call = 1; call <= TICKS * CALLS_PER_TICK; call++) {
            now_ns += SECOND_NS / TICKS / CALLS_PER_TICK;
            EMIT(writer, thread, now_ns - g_random_int() % 1000, .object = second << 32 | 3);
            if (call % CALLS_PER_TICK == 0)
                trace_writer_tick(writer, now_ns);
        }
        trace_writer_update_thread(writer, thread, &(TraceThreadState){.end_ns = now_ns});
        most_bytes = MAX(most_bytes, trace_writer_size(writer));
    }
    trace_writer_finish(writer, now_ns);
    trace_writer_free(writer);
    g_autoptr(Trace) trace = trace_open(PATH, NULL);
    const TraceSummary *summary = trace_summary(trace);
    assert_true(summary->complete && summary->is_window);
    assert_in_range(summary->calls, 10000, 10700);
    assert_in_range(summary->threads, LAST_SECONDS, LAST_SECONDS + 2);
    for (CallId id = 0; id < summary->calls; id++)
        assert_int_not_equal(trace_find_descriptor(trace, 0, trace_call(trace, id).object), NO_ID);
    return most_bytes;
}

static void test_a_file_that_keeps_its_last_seconds_stops_growing(void **state G_GNUC_UNUSED)
{
    const uint64_t short_bytes = run_for(40);
    assert_in_range(run_for(200), 0, short_bytes * 11 / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_window_has_its_calls_and_those_pending_at_its_start),
        cmocka_unit_test(test_a_lock_that_may_not_be_held_is_not_carried),
        cmocka_unit_test(test_a_call_is_carried_only_while_it_can_be_under_way),
        cmocka_unit_test(test_a_file_that_keeps_its_last_seconds_stops_growing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
