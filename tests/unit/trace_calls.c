/* How events become calls, and sites become frames. */
#include "tests/unit/trace_fixture.h"
#include "trace/reader.h"

static void test_an_exit_ends_its_own_call_and_abandons_those_inside(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    EMIT(writer, 0, 10, 0, RECV, PHASE_ENTER, 0, 3, 64);
    EMIT(writer, 0, 20, 0, LOCK, PHASE_ENTER, EVENT_WAITED, 9, 0);
    EMIT(writer, 1, 25, 0, RECV, PHASE_EXIT, 0, 0, 1);
    EMIT(writer, 0, 30, 4, RECV, PHASE_EXIT, 0, 7, 100);
    EMIT(writer, 0, 40, 0, LOCK, PHASE_EXIT, 0, 0, 0);
    g_autoptr(Trace) trace = finish(writer);
    assert_int_equal(trace_summary(trace)->calls, 2);
    TraceCall call = trace_call(trace, 0);
    assert_int_equal(call.flags, CALL_TIMED | CALL_RETURNED);
    assert_true(call.start_ns == 10 && call.end_ns == 30 && call.object == 3);
    assert_true(call.argument == 64 && call.output == 7 && call.result == 100 &&
                call.messages == 4);
    assert_int_equal(trace_call(trace, 1).flags, CALL_TIMED | CALL_WAITED);
}

static void test_nothing_is_paired_across_a_gap(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    EMIT(writer, 0, 10, 0, RECV, PHASE_ENTER, 0, 3, 0);
    EMIT(writer, 0, 11, 0, UNLOCK, PHASE_WHOLE, 0, 3, 0);
    trace_writer_add_gap(writer, &(TraceGap){0, 12, 19, 5});
    EMIT(writer, 0, 20, 0, UNLOCK, PHASE_FAILED, 0, 0, (uint64_t)-1);
    EMIT(writer, 0, 21, 0, RECV, PHASE_EXIT, 0, 0, 8);
    g_autoptr(Trace) trace = finish(writer);
    assert_int_equal(trace_call(trace, 0).flags, CALL_TIMED);
    assert_int_equal(trace_call(trace, 1).result, 0);
    assert_int_equal(trace_summary(trace)->lost, 5);
}

static void test_a_failure_corrects_only_the_last_call_of_its_boundary(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    EMIT(writer, 0, 1, 0, UNLOCK, PHASE_WHOLE, 0, 3, 0);
    EMIT(writer, 0, 2, 0, UNLOCK, PHASE_WHOLE, 0, 3, 0);
    EMIT(writer, 0, 3, 0, LOCK, PHASE_WHOLE, 0, 3, 0);
    EMIT(writer, 1, 4, 0, UNLOCK, PHASE_WHOLE, 0, 3, 0);
    EMIT(writer, 0, 5, 0, UNLOCK, PHASE_FAILED, 0, 0, (uint64_t)-1);
    g_autoptr(Trace) trace = finish(writer);
    for (CallId id = 0; id < 4; id++)
        assert_int_equal(trace_call(trace, id).result, id == 1 ? -1 : 0);
}

static void test_the_exec_that_did_not_fail_began_the_thread(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    ThreadId born = trace_writer_add_thread(writer, &(TraceThread){.birth = 42});
    EMIT(writer, 0, 1, 0, EXEC, PHASE_ENTER, 0, 0, 42);
    EMIT(writer, 0, 2, 0, EXEC, PHASE_EXIT, 0, 0, (uint64_t)-2);
    EMIT(writer, 0, 3, 0, EXEC, PHASE_ENTER, 0, 0, 42);
    EMIT(writer, 1, 4, 0, EXEC, PHASE_ENTER, 0, 0, 42);
    EMIT(writer, 1, 5, 0, EXEC, PHASE_EXIT, 0, 0, (uint64_t)-2);
    g_autoptr(Trace) trace = finish(writer);
    assert_int_equal(trace_thread_creator(trace, born), 1);
    assert_int_equal(trace_thread_creator(trace, 0), NO_ID);
}

static void
test_every_field_survives_more_shapes_than_the_dictionary_holds(void **state G_GNUC_UNUSED)
{
    enum { COUNT = 300000 };
    g_autofree TraceEvent *events = g_new(TraceEvent, COUNT);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint64_t i = 0; i < COUNT; i++) {
        uint64_t shape = g_rand_int(random) % (i % 2 ? 100 : 1000000);
        events[i] = (TraceEvent){i * i,       shape % 2, (uint16_t)(shape % 3),
                                 PHASE_WHOLE, 0,         shape * 0x123456789abcdefU,
                                 -shape};
    }
    TraceWriter *writer = begin();
    trace_writer_add_events(writer, 1, events, COUNT);
    g_autoptr(Trace) trace = finish(writer);
    assert_int_equal(trace_summary(trace)->calls, COUNT);
    for (CallId id = 0; id < COUNT; id++) {
        TraceCall call = trace_call(trace, id);
        assert_true(call.start_ns == events[id].time_ns && call.boundary == events[id].boundary);
        assert_true(call.object == events[id].object && (uint64_t)call.result == events[id].value);
        assert_int_equal(trace_frame(trace, call.frame)->depth, events[id].stack == STACK_CUT);
    }
}

static void test_time_never_runs_backwards_in_a_thread(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    EMIT(writer, 0, .time_ns = 50);
    EMIT(writer, 0, .time_ns = 40);
    g_autoptr(Trace) trace = finish(writer);
    assert_int_equal(trace_call(trace, 1).start_ns, 50);
}

static SiteId add_site(TraceWriter *writer, FunctionId function)
{
    return trace_writer_add_site(writer, &(TraceSite){NO_ID, 0, function});
}

static const TraceFrame *leaf(const Trace *trace, CallId id)
{
    return trace_frame(trace, trace_call(trace, id).frame);
}

static void test_frames_differ_by_call_site_and_not_by_function_id(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    FunctionId outer = add_function(writer, "::main");
    StackId first = trace_writer_stack(writer, STACK_WHOLE, add_site(writer, outer));
    StackId second = trace_writer_stack(writer, STACK_WHOLE, add_site(writer, outer));
    assert_int_equal(trace_writer_stack(writer, STACK_WHOLE, 0), first);
    SiteId in_recv = add_site(writer, add_function(writer, "::recv"));
    EMIT(writer, 0, .stack = first, .boundary = RECV);
    EMIT(writer, 0, .stack = second, .boundary = RECV);
    EMIT(writer, 0, .stack = trace_writer_stack(writer, first, in_recv), .boundary = LOCK);
    g_autoptr(Trace) trace = finish(writer);
    assert_ptr_not_equal(leaf(trace, 0), leaf(trace, 1));
    assert_int_equal(leaf(trace, 0)->parent, leaf(trace, 1)->parent);
    assert_int_equal(leaf(trace, 2)->parent, trace_call(trace, 0).frame);
    assert_int_equal(trace_summary(trace)->frames, 4);
}

static void
test_inlined_frames_differ_by_instance_and_a_wrapper_is_no_frame(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    FunctionId outer = add_function(writer, "::main"), helper = add_function(writer, "::helper");
    FunctionId checked = add_function(writer, "::__recv_chk");
    const uint64_t instances[] = {7, 7, 8};
    for (size_t i = 0; i < G_N_ELEMENTS(instances); i++) {
        SiteId site = add_site(writer, outer);
        EMIT(writer, 0, .stack = trace_writer_stack(writer, STACK_WHOLE, site), .boundary = RECV);
        trace_writer_flush(writer);
        TraceSiteFrame frames[] = {{outer, 0, 0, "main.c", 10},
                                   {helper, FRAME_INLINED, instances[i], "helper.h", 20},
                                   {RECV, FRAME_INLINED, 1, "socket2.h", 30}};
        trace_writer_name_site(writer, site, frames, G_N_ELEMENTS(frames), checked);
    }
    g_autoptr(Trace) trace = finish(writer);
    assert_int_equal(leaf(trace, 0)->parent, leaf(trace, 1)->parent);
    assert_int_not_equal(leaf(trace, 0)->parent, leaf(trace, 2)->parent);
    assert_true(leaf(trace, 0)->depth == 2 && leaf(trace, 0)->call_line == 20);
    const TraceFrame *inlined = trace_frame(trace, leaf(trace, 0)->parent);
    assert_true(inlined->function == helper && inlined->flags == FRAME_INLINED);
    assert_string_equal(inlined->call_file, "main.c");
}

static void
test_a_function_that_left_by_a_tail_call_is_the_same_invocation(void **state G_GNUC_UNUSED)
{
    for (int also_seen = 0; also_seen < 2; also_seen++) {
        TraceWriter *writer = begin();
        FunctionId work = add_function(writer, "::work");
        SiteId site = add_site(writer, add_function(writer, "::main"));
        trace_writer_name_site(writer, site, NULL, 0, work);
        StackId in_main = trace_writer_stack(writer, STACK_WHOLE, site);
        EMIT(writer, 0, .stack = in_main, .boundary = UNLOCK);
        if (also_seen)
            EMIT(writer, 0, .stack = trace_writer_stack(writer, in_main, add_site(writer, work)));
        g_autoptr(Trace) trace = finish(writer);
        const TraceFrame *between = trace_frame(trace, leaf(trace, 0)->parent);
        assert_int_equal(between->function, work);
        assert_int_equal(between->flags, also_seen ? 0 : FRAME_RECOVERED);
        assert_int_equal(trace_summary(trace)->frames, 3 + also_seen);
    }
}

static void test_later_reports_replace_what_they_know(void **state G_GNUC_UNUSED)
{
    TraceWriter *writer = begin();
    trace_writer_update_thread(writer, 0, &(TraceThreadState){"pool", .cpu_ns = 5});
    trace_writer_update_thread(writer, 0, &(TraceThreadState){.end_ns = 9, .exited = true});
    trace_writer_add_descriptor(writer, &(TraceDescriptor){.handle = 3, .remote = ""});
    trace_writer_add_descriptor(writer, &(TraceDescriptor){.handle = 3, .remote = "\xff"});
    g_autoptr(Trace) trace = finish(writer);
    const TraceThreadState *thread = trace_thread_state(trace, 0);
    assert_string_equal(thread->name, "pool");
    assert_true(thread->cpu_ns == 5 && thread->end_ns == 9);
    assert_string_equal(trace_descriptor(trace, trace_find_descriptor(trace, 0, 3))->remote,
                        "\uFFFD");
    assert_int_equal(trace_find_descriptor(trace, 0, 4), NO_ID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_exit_ends_its_own_call_and_abandons_those_inside),
        cmocka_unit_test(test_nothing_is_paired_across_a_gap),
        cmocka_unit_test(test_a_failure_corrects_only_the_last_call_of_its_boundary),
        cmocka_unit_test(test_the_exec_that_did_not_fail_began_the_thread),
        cmocka_unit_test(test_every_field_survives_more_shapes_than_the_dictionary_holds),
        cmocka_unit_test(test_time_never_runs_backwards_in_a_thread),
        cmocka_unit_test(test_frames_differ_by_call_site_and_not_by_function_id),
        cmocka_unit_test(test_inlined_frames_differ_by_instance_and_a_wrapper_is_no_frame),
        cmocka_unit_test(test_a_function_that_left_by_a_tail_call_is_the_same_invocation),
        cmocka_unit_test(test_later_reports_replace_what_they_know),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
