/* Loads any bytes as another tool's stacks: once by content, and once in the format that their last
 * byte picks. What loads must keep the promises of tree.h. */
#include "graphsh/import/load.h"
#include "trace/reader.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void check_text(const char *text)
{
    g_assert_true(g_utf8_validate(text, -1, NULL));
}

static void check_tree(const CallTree *tree)
{
    const TreeSummary *summary = tree_summary(tree);
    for (TreeFunctionId id = 0; id < summary->functions; id++) {
        check_text(tree_function(tree, id)->name);
        check_text(tree_function(tree, id)->module);
        check_text(tree_function(tree, id)->file);
    }
    for (TreeThreadId id = 0; id < summary->threads; id++)
        check_text(tree_thread(tree, id)->name);
    uint64_t weight = 0;
    for (InvocationId id = 0; id < summary->invocations; id++) {
        InvocationId parent = tree_parent_of(tree, id);
        g_assert_true(parent == NO_ID ||
                      (parent < id && tree_thread_of(tree, parent) == tree_thread_of(tree, id)));
        g_assert_true(tree_function_of(tree, id) < summary->functions);
        g_assert_true(tree_weight_of(tree, id) <= INT64_MAX - weight);
        weight += tree_weight_of(tree, id);
    }
    g_assert_true((weight > 0) == (tree_sample_unit(tree) != NULL));
}

static void load(const char *path, const char *format)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    g_autoptr(CallTree) tree = load_files((const char *const[]){path, NULL},
                                          &(LoadOptions){.format = format}, warnings, &error);
    g_assert_true(!tree != !error);
    if (tree)
        check_tree(tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const formats[] = {
        "gdb",    "lldb",   "eu-stack",  "coredumpctl", "sanitizer", "perf", "bpftrace",
        "strace", "jstack", "jcmd-json", "go",          "folded",    "pprof"};
    if (size == 0 || trace_has_magic(data, size))
        return -1;
    int file = memfd_create("input", MFD_CLOEXEC);
    g_assert_true(file >= 0 && write(file, data, size) == (ssize_t)size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    load(path, NULL);
    load(path, formats[data[size - 1] % G_N_ELEMENTS(formats)]);
    close(file);
    return 0;
}
