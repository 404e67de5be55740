/* What becomes of the file when it is cut, limited, replaced or cannot be written. */
#include "common/files.h"
#include "tests/unit/trace_fixture.h"
#include "trace/reader.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LIMIT = 20000 };

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

static void test_a_file_cut_at_any_byte_opens_up_to_its_last_whole_chunk(void **state G_GNUC_UNUSED)
{
    size_t ends[4];
    TraceWriter *writer = begin();
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        EMIT(writer, 0, .time_ns = i, .object = i);
        trace_writer_flush(writer);
        ends[i] = (size_t)status_of(PATH).st_size;
    }
    trace_close(finish(writer));
    g_autofree char *bytes = NULL;
    gsize size;
    assert_true(g_file_get_contents(PATH, &bytes, &size, NULL));
    for (size_t cut = 1, whole = 0; cut <= size; cut++) {
        whole += whole < G_N_ELEMENTS(ends) && cut == ends[whole];
        g_autoptr(Trace) trace = trace_open_bytes("cut", bytes, cut, NULL);
        assert_int_equal(trace_summary(trace)->calls, whole);
        assert_int_equal(trace_summary(trace)->complete, cut == size);
        assert_int_equal(trace_summary(trace)->damage == NULL, cut == size);
    }
}

static void write_until_stopped(TraceWriter *writer, uint64_t flush_every, const char *cause)
{
    g_random_set_seed(1);
    for (uint64_t i = 0; i < LIMIT; i++) {
        EMIT(writer, 0, .time_ns = i, .object = g_random_int());
        if (i % flush_every == 0)
            trace_writer_flush(writer);
    }
    assert_non_null(strstr(trace_writer_failure(writer), cause));
    g_autoptr(Trace) trace = finish(writer);
    const TraceSummary *summary = trace_summary(trace);
    assert_false(summary->complete);
    assert_non_null(strstr(summary->damage, cause));
    assert_in_range(summary->bytes, LIMIT * 3 / 4, LIMIT);
    assert_int_equal(trace_call(trace, summary->calls - 1).start_ns, summary->calls - 1);
}

static void test_the_size_limit_is_nearly_filled_and_named(void **state G_GNUC_UNUSED)
{
    write_until_stopped(begin_at(PATH, LIMIT), LIMIT, "size limit of 20000 bytes");
}

static void test_a_write_that_fails_halfway_is_taken_back(void **state G_GNUC_UNUSED)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){LIMIT, before.rlim_max});
    write_until_stopped(begin(), 700, "File too large");
    setrlimit(RLIMIT_FSIZE, &before);
}

static void test_the_old_trace_is_kept_and_the_new_one_is_private(void **state G_GNUC_UNUSED)
{
    unlink(PATH);
    assert_true(g_file_set_contents_full(PATH, FORMAT_MAGIC, -1, 0, 0644, NULL));
    assert_int_equal(symlink(PATH, "link"), 0);
    trace_close(finish(begin_at("link", 0)));
    assert_true(S_ISLNK(status_of("link").st_mode));
    assert_int_equal(status_of(PATH).st_mode & 0777, 0600);
    assert_int_equal(status_of(PATH ".old").st_size, strlen(FORMAT_MAGIC));
    unlink("link");
}

static void test_a_fifo_is_written_as_it_is(void **state G_GNUC_UNUSED)
{
    assert_int_equal(mkfifo("fifo", 0600), 0);
    int fd = open("fifo", O_RDONLY | O_NONBLOCK);
    g_autoptr(TraceWriter) writer = begin_at("fifo", 0);
    trace_writer_finish(writer, 0);
    char bytes[4096];
    g_autoptr(Trace) trace =
        trace_open_bytes("fifo", bytes, (size_t)read(fd, bytes, sizeof bytes), NULL);
    assert_true(trace_summary(trace)->complete);
    close(fd);
    unlink("fifo");
}

static void test_an_unwritable_output_is_named_with_the_cause(void **state G_GNUC_UNUSED)
{
    g_autoptr(GError) error = NULL;
    assert_null(trace_writer_open("missing/x", &(TraceHost){0}, 0, &error));
    assert_string_equal(error->message, "cannot write missing/x: No such file or directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_file_cut_at_any_byte_opens_up_to_its_last_whole_chunk),
        cmocka_unit_test(test_the_size_limit_is_nearly_filled_and_named),
        cmocka_unit_test(test_a_write_that_fails_halfway_is_taken_back),
        cmocka_unit_test(test_the_old_trace_is_kept_and_the_new_one_is_private),
        cmocka_unit_test(test_a_fifo_is_written_as_it_is),
        cmocka_unit_test(test_an_unwritable_output_is_named_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
