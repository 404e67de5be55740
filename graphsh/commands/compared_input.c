#include "graphsh/commands/compared_input.h"

#include "common/fail.h"
#include "graphsh/import/load.h"
#include "graphsh/profile/weights.h"
#include "graphsh/requests/function_requests.h"
#include "graphsh/requests/requests.h"
#include "graphsh/shell/protected_files.h"
#include "graphsh/shell/script.h"
#include "graphsh/shell/text.h"

static bool load(ComparedInput *input, Shell *session, const char *const *paths, GError **error)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *path = paths; *path; path++)
        protected_files_add(g_str_equal(*path, STANDARD_INPUT_PATH) ? "/dev/stdin" : *path);
    input->own_tree = load_files(paths, shell_load_options(session), warnings, error);
    if (!input->own_tree)
        return false;
    for (guint i = 0; i < warnings->len; i++)
        text_note("warning: %s", (const char *)warnings->pdata[i]);
    input->shell = input->own_shell = shell_new(input->own_tree);
    g_autoptr(GPtrArray) aliases = aliases_list(shell_aliases(session));
    for (guint i = 0; i < aliases->len; i++)
        aliases_restore(shell_aliases(input->shell), aliases->pdata[i]);
    const RequestRoots *roots = shell_context(session)->request_roots;
    if (!roots || function_requests_choose(shell_context(input->shell), roots->pattern, error))
        return true;
    g_prefix_error(error, "in requestAt, on %s: ", paths[0]);
    return false;
}

static void borrow(ComparedInput *input, Shell *session)
{
    const CallTree *tree = shell_tree(session);
    input->names = g_new(const char *, tree_summary(tree)->functions);
    for (TreeFunctionId id = 0; id < tree_summary(tree)->functions; id++)
        input->names[id] = tree_function(tree, id)->name;
    input->own_shell = shell_new((CallTree *)tree);
    context_set_request_roots(shell_context(input->own_shell),
                              shell_context(session)->request_roots);
    variables_set(shell_variables(input->own_shell), GLOBAL_SCOPE, "G", graph_copy(input->graph));
}

static bool run_filter(Shell *shell, const char *filter, const char *word, GError **error)
{
    /* Each shell counts its own scripts, so their limit would not end a filter that runs itself. */
    static bool is_running;
    if (is_running)
        return fail(error, "a filter cannot have a filter of its own");
    is_running = true;
    const bool succeeded = script_run_text(shell, filter, error);
    is_running = false;
    if (!succeeded)
        g_prefix_error(error, "in --filter, on %s: ", word);
    return succeeded;
}

static bool take_graph(ComparedInput *input, Shell *session, const char *filter, const char *word,
                       GError **error)
{
    shell_set_prices(input->own_shell, shell_prices(session));
    if (filter && !run_filter(input->own_shell, filter, word, error))
        return false;
    shell_count_checks(session, shell_checks(input->own_shell));
    input->graph = variables_find(shell_variables(input->own_shell), GLOBAL_SCOPE, "G", error);
    return input->graph != NULL;
}

bool compared_input_open(ComparedInput *input, Shell *session, const Argument *argument,
                         const char *filter, GError **error)
{
    const char *word = argument->word;
    g_autoptr(GError) unknown = NULL;
    *input = (ComparedInput){
        .graph = variables_find(shell_variables(session), argument->scope, word, &unknown),
        .shell = session};
    if (input->graph && tree_summary(input->graph->tree)->invocations == 0)
        return fail(error, "%s is empty, as nothing is loaded; give diff two files", word);
    if (input->graph && !filter)
        return true;
    if (input->graph)
        borrow(input, session);
    else if (variables_check_name(word, NULL) && !g_file_test(word, G_FILE_TEST_EXISTS))
        return fail(error, "there is no file %s, and %s", word, unknown->message);
    else if (!load(input, session, (const char *const[]){word, NULL}, error))
        return false;
    return take_graph(input, session, filter, word, error);
}

bool compared_input_open_files(ComparedInput *input, Shell *session, const char *const *paths,
                               const char *filter, GError **error)
{
    *input = (ComparedInput){0};
    return load(input, session, paths, error) &&
           take_graph(input, session, filter, paths[0], error);
}

void compared_input_clear(ComparedInput *input)
{
    if (input->names) {
        CallTree *tree = (CallTree *)shell_tree(input->shell);
        for (TreeFunctionId id = 0; id < tree_summary(tree)->functions; id++)
            if (tree_function(tree, id)->name != input->names[id])
                tree_rename(tree, id, input->names[id]);
        g_free((void *)input->names);
    }
    g_clear_pointer(&input->own_shell, shell_free);
    tree_free(input->own_tree);
}

uint32_t compared_input_count_requests(const ComparedInput *input)
{
    const Requests *requests = context_requests(shell_context(input->shell));
    g_autoptr(Bitset) counted = weights_counted(input->graph);
    g_autoptr(Bitset) seen = bitset_new(requests_count(requests));
    uint32_t count = 0;
    BITSET_FOR_EACH(id, counted) {
        for (RequestId at = requests_of(requests, id); at != NO_ID && !bitset_has(seen, at);) {
            bitset_add(seen, at);
            at = requests_get(requests, at)->parent;
            count += at == NO_ID;
        }
    }
    return count;
}
