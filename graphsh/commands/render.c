/* Pictures. heddle-viz draws them, so that a layout that hangs or crashes spares the shell. */
#include "graphsh/commands/render.h"

#include "common/fail.h"
#include "common/files.h"
#include "graphsh/commands/requests.h"
#include "graphsh/model/progress.h"
#include "graphsh/shell/child.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/protected_files.h"
#include "graphsh/shell/text.h"
#include "graphsh/view/page_requests.h"
#include "graphsh/view/page_view.h"
#include "graphsh/view/view.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Bounds the wait when Ctrl-C comes just before a poll begins. */
enum { INTERRUPT_CHECK_MS = 200 };

/* The largest graph whose page gets a sequence diagram by default. */
enum { MAX_SEQUENCE_MEMBERS = 10000 };

enum { VIEW, TITLE, NOTE, BY, REQUEST };

#define VIZ_PREFIX "heddle-viz: "

typedef struct {
    GPid pid;
    int messages; /* its stderr */
} Viz;

/* The view goes in a file rather than a pipe, whose writer could block or get SIGPIPE. */
static bool start_viz(Viz *viz, const json_t *view, const char *path, GError **error)
{
    g_autofree char *text = json_dumps(view, JSON_COMPACT);
    size_t size = strlen(text);
    int input = memfd_create("view", MFD_CLOEXEC);
    if (input < 0)
        return fail(error, "cannot pass the view to heddle-viz: %s", g_strerror(errno));

    g_autofree char *program = installed_path("bin/heddle-viz");
    const char *words[] = {program, "--", path, NULL};
    bool started =
        pwrite(input, text, size, 0) != (ssize_t)size
            ? fail(error, "cannot pass the view to heddle-viz: %s", g_strerror(errno))
            : g_spawn_async_with_pipes_and_fds(
                  NULL, words, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
                  child_end_with_parent, NULL, input, -1, -1, NULL, NULL, 0, &viz->pid, NULL, NULL,
                  &viz->messages, error);
    close(input);
    return started;
}

/* Returns its wait status. */
static int wait_for_viz(const Viz *viz, GString *messages)
{
    for (;;) {
        if (progress_interrupted()) {
            kill(viz->pid, SIGTERM);
            break;
        }
        if (poll(&(struct pollfd){viz->messages, POLLIN, 0}, 1, INTERRUPT_CHECK_MS) <= 0)
            continue;
        char bytes[512];
        ssize_t size = read(viz->messages, bytes, sizeof bytes);
        if (size <= 0)
            break;
        g_string_append_len(messages, bytes, size);
    }
    close(viz->messages);
    int status = W_EXITCODE(EXIT_FAILURE, 0);
    TEMP_FAILURE_RETRY(waitpid(viz->pid, &status, 0));
    return status;
}

static bool run_viz(const json_t *view, const char *path, GError **error)
{
    Viz viz = {0};
    if (!start_viz(&viz, view, path, error))
        return false;
    g_autoptr(GString) messages = g_string_new(NULL);
    int status = wait_for_viz(&viz, messages);
    if (status == 0)
        return true;
    if (progress_interrupted())
        return fail(error, "interrupted; %s was not written", path);
    if (WIFSIGNALED(status))
        return fail(error, "heddle-viz ended early (%s); %s was not written",
                    g_strsignal(WTERMSIG(status)), path);
    /* Libraries may have printed warnings before its own line. */
    const char *own = strstr(g_strchomp(messages->str), VIZ_PREFIX);
    if (own)
        return fail(error, "%s", own + strlen(VIZ_PREFIX));
    return fail(error, "heddle-viz failed: %s", messages->str);
}

bool render_view(const json_t *view, const char *path, GError **error)
{
    if (!protected_files_check(path, error) || !run_viz(view, path, error))
        return false;
    const char *left_out = json_string_value(json_object_get(view, "left_out"));
    if (left_out)
        text_note("%s: %s", path, left_out);
    return true;
}

/* The view with the request of --request, if that is given. */
static json_t *build_view(Shell *shell, const ViewType *view, const Arguments *arguments,
                          const Weights *weights, const char *title, GError **error)
{
    const Graph *graph = arguments->at[0].graph;
    if (!arguments->options[REQUEST])
        return view_build(view, graph, shell_context(shell), weights, title);
    RequestId id;
    if (!request_parse_in_graph(shell, arguments->options[REQUEST], graph, arguments->at[0].word,
                                &id, error))
        return NULL;
    return view_build_request(graph, shell_context(shell), id, title);
}

static json_t *build_image(Shell *shell, const ViewType *view, const Arguments *arguments,
                           GError **error)
{
    const Graph *graph = arguments->at[0].graph;
    const char *by = arguments->options[BY];
    g_autofree char *usual = g_strdup_printf("%s: %s view", arguments->at[0].word, view->name);
    const char *title = arguments->options[TITLE] ? arguments->options[TITLE] : usual;
    if (view->draw == view_draw_tree && (graph->levels || by)) {
        g_autoptr(Weights) weights = weights_new(graph->tree, by, shell_prices(shell), error);
        return weights ? view_build_compacted(graph, weights, title) : NULL;
    }
    if (by && (view->draw_weighed || view->draw_with_context == view_draw_topology)) {
        g_autoptr(Weights) weights = weights_new(graph->tree, by, shell_prices(shell), error);
        return weights ? view_build(view, graph, shell_context(shell), weights, title) : NULL;
    }
    if (by) {
        fail(error, "the %s view shows no weights; leave out --by", view->name);
        return NULL;
    }
    return build_view(shell, view, arguments, NULL, title, error);
}

/* This is true of a graph that `follow` made. */
static bool is_small_part_of_recording(const Graph *graph)
{
    const uint32_t members = bitset_count(graph->members);
    if (members > MAX_SEQUENCE_MEMBERS || members == graph->members->size)
        return false;
    BITSET_FOR_EACH(id, graph->members)
        if (tree_is_timed(graph->tree, id))
            return true;
    return false;
}

/* The page draws the tree itself, and has any other view as a diagram. */
static json_t *build_diagram(Shell *shell, const ViewType *view, const Arguments *arguments,
                             const Weights *weights, GError **error)
{
    const Graph *graph = arguments->at[0].graph;
    if (view->draw != view_draw_tree)
        return build_view(shell, view, arguments, arguments->options[BY] ? weights : NULL,
                          arguments->options[REQUEST] ? arguments->options[TITLE] ?: "" : "",
                          error);
    if (!is_small_part_of_recording(graph))
        return json_pack("{s:[]}", "boxes");
    json_t *json = view_build(view_find("sequence", NULL), graph, shell_context(shell), NULL, "");
    json_object_del(json, "left_out"); /* which the diagram says itself */
    return json;
}

/* The page of one request has the rest of the recording's, and that one's diagram among theirs. */
static json_t *add_requests(Shell *shell, const Arguments *arguments, json_t *diagram)
{
    Context *context = shell_context(shell);
    RequestId id;
    if (!arguments->options[REQUEST] ||
        !request_parse_id(shell, arguments->options[REQUEST], "", &id, NULL)) {
        page_add_requests(diagram, context, arguments->at[0].graph);
        return json_incref(diagram);
    }
    json_t *page = json_pack("{s:[]}", "boxes");
    page_add_requests_around(page, context, id, diagram);
    return page;
}

static const char *choose_first_tab(const json_t *page, const ViewType *view,
                                    const Arguments *arguments)
{
    if (arguments->options[REQUEST])
        return "requests";
    if (view->draw != view_draw_tree)
        return "diagram";
    const bool wants_tree =
        arguments->options[VIEW] || arguments->options[BY] || arguments->at[0].graph->levels;
    return !wants_tree && json_object_get(page, "requests") ? "requests" : "tree";
}

static json_t *build_page(Shell *shell, const ViewType *view, const Arguments *arguments,
                          GError **error)
{
    const Graph *graph = arguments->at[0].graph;
    const char *name = arguments->at[0].word;
    g_autoptr(Weights) weights =
        weights_new(graph->tree, arguments->options[BY], shell_prices(shell), error);
    json_auto_t *diagram = weights ? build_diagram(shell, view, arguments, weights, error) : NULL;
    if (!diagram)
        return NULL;
    json_auto_t *page = add_requests(shell, arguments, diagram);
    g_autoptr(GString) variable = g_string_new(NULL);
    const Word word = {(char *)name, arguments->at[0].scope, g_str_has_prefix(name, "--")};
    journal_append_variable(shell_journal(shell), variable, &word);
    g_autofree char *setup = journal_changes(shell_journal(shell), 0);
    const PageRequest request = {
        graph,   g_strchug(variable->str), arguments->options[TITLE],
        weights, shell_context(shell),     choose_first_tab(page, view, arguments),
        setup};
    return page_add_profile(page, &request, error) ? json_incref(page) : NULL;
}

/* What a note is about: the request that was asked for, or else the whole page or picture. */
static json_t *notes_of(const json_t *view, const Arguments *arguments)
{
    const json_t *profile = json_object_get(view, "profile");
    if (profile && arguments->options[REQUEST])
        return json_object_get(json_array_get(json_object_get(view, "views"), 0), "notes");
    return json_object_get(profile ?: view, "notes");
}

static bool is_page(const char *path)
{
    const char *extension = strrchr(path, '.');
    return extension && g_ascii_strcasecmp(extension, ".html") == 0;
}

/* A long note takes several lines, or it would widen the page. */
static void insert_note(json_t *notes, const char *note)
{
    enum { LINE_COLUMNS = 150 };
    for (size_t line = 0; *note; line++) {
        const size_t length =
            text_width(note) > LINE_COLUMNS ? text_break(note, LINE_COLUMNS) : strlen(note);
        json_array_insert_new(notes, line, json_stringn(note, length));
        note += length + strspn(note + length, " ");
    }
}

static bool run_render(Shell *shell, const Arguments *arguments, GError **error)
{
    const ViewType *view =
        view_find(arguments->options[VIEW] ? arguments->options[VIEW] : "tree", error);
    if (!view)
        return false;
    if (arguments->options[REQUEST] && view->draw_with_context != view_draw_sequence)
        return fail(error, "--request goes with --view sequence");
    const char *path = arguments->at[1].word;
    json_auto_t *json = (is_page(path) ? build_page : build_image)(shell, view, arguments, error);
    if (!json)
        return false;
    if (arguments->options[NOTE]) {
        g_autofree char *note = g_utf8_make_valid(arguments->options[NOTE], -1);
        insert_note(notes_of(json, arguments), note);
    }
    return render_view(json, path, error);
}

static const Command commands[] = {
    {.name = "render",
     .parameters = {REQUIRED(ARG_GRAPH, "G"), REQUIRED(ARG_FILE, "FILE")},
     .options = {[VIEW] = {"--view", "tree|classes|calls|sequence|topology"},
                 [TITLE] = {"--title", "TEXT"},
                 [NOTE] = {"--note", "TEXT"},
                 [BY] = WEIGHTS_OPTION,
                 [REQUEST] = {"--request", "ID"}},
     .run = run_render,
     .help = "Draw a graph as a picture (FILE ends in .svg, .png, .pdf or .dot) or a page (.html)",
     .example = "put recv* R; backward R G; render R recv.svg --view calls"},
};
COMMAND_TOPIC("Pictures", commands)
