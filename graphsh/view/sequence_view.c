/* The sequence view: a lane for each thread, with time going down the page. */
#include "common/order.h"
#include "graphsh/model/operators.h"
#include "graphsh/requests/request_title.h"
#include "graphsh/requests/time_words.h"
#include "graphsh/view/grid.h"
#include "graphsh/view/lock_table.h"
#include "graphsh/view/step_text.h"

/* Of heddle-viz's rows, what 1,200 points leave for the steps and the table of locks, after
 * the headings, the legend and the most notes that there can be. */
enum { PAGE_ROWS = 74, MAX_LOCK_ROWS = 10, MAX_LAYERS = 12 };
/* The rows that it takes to say where a request's time went. */
enum { LEAD_ROWS = 7 };

typedef struct {
    Picture *picture;
    const Timeline *timeline;
    const Grid *grid;
    const LockTable *locks;
    BoxId *boxes;      /* by step that is drawn */
    uint32_t *numbers; /* by event, from 1 */
    uint64_t start_ns;
    GPtrArray *layers; /* module names */
    bool has_addresses, has_more, has_breakpoints;
} Sequence;

static bool is_drawn(const Sequence *sequence, StepId id)
{
    return id != NO_ID && sequence->grid->cells[id].row != NO_ID;
}

/* The executable may be a link to a file of another name, which its functions' module then has. */
static char *process_name(const CallTree *tree, const TreeThread *thread)
{
    const char *name = label_process(tree, thread), *file = basename(thread->program);
    return !*file || g_str_equal(name, file) ? g_strdup(name)
                                             : g_strdup_printf("%s (%s)", name, file);
}

/* " on HOST" if the traces are from several, for g_free(). */
static char *host_suffix(const CallTree *tree, const TreeThread *thread)
{
    const char *host = thread->trace ? trace_host(thread->trace)->name : "";
    for (uint32_t i = 0; *host && i < tree_trace_count(tree); i++)
        if (!g_str_equal(trace_host(tree_trace(tree, i))->name, host))
            return g_strconcat(" on ", host, NULL);
    return g_strdup("");
}

static json_t *lane_json(const Timeline *timeline, const ViewLane *lane)
{
    if (lane->thread == NO_ID) {
        const char *role = lane->opening == OPENED_BY_ACCEPT    ? "client"
                           : lane->opening == OPENED_BY_CONNECT ? "server"
                                                                : "peer";
        return json_pack("{s:s, s:s, s:b}", "heading", role, "label",
                         lane->is_unpaired ? "not paired" : "not traced", "outside", 1);
    }
    const TreeThread *thread = tree_thread(timeline->tree, lane->thread);
    g_autofree char *label = label_thread(thread);
    g_autofree char *program = process_name(timeline->tree, thread);
    g_autofree char *host = host_suffix(timeline->tree, thread);
    json_t *heading = thread->pid ? json_sprintf("%s, pid %u%s", program, thread->pid, host)
                                  : json_string(program);
    return json_pack("{s:o, s:s, s:I, s:I}", "heading", heading, "label", label, "thread",
                     (json_int_t)thread->number, "pid", (json_int_t)thread->pid);
}

/* Numbers skip what is left out, so that a reader sees where that was. */
static void number_events(Sequence *sequence)
{
    uint32_t number = 0;
    if (sequence->timeline->shares)
        sequence->start_ns = sequence->timeline->shares->request->start_ns;
    for (guint i = 0; i < sequence->timeline->order->len; i++) {
        StepId id = g_array_index(sequence->timeline->order, StepId, i);
        const LaneStep *step = timeline_step(sequence->timeline, id);
        if (step->kind != STEP_EVENT)
            continue;
        sequence->numbers[id] = ++number;
        if (step->time_ns > 0 && !sequence->timeline->shares)
            sequence->start_ns = MIN(sequence->start_ns, step->time_ns);
    }
}

static void set_number(json_t *json, const char *key, uint64_t value)
{
    json_object_set_new(json, key, json_integer((json_int_t)value));
}

/* A function has its library's colour, and the library's name where control enters it. */
static void set_layer(Sequence *sequence, StepId id, json_t *json, GString *detail)
{
    const CallTree *tree = sequence->timeline->tree;
    const LaneStep *step = timeline_step(sequence->timeline, id);
    const TreeFunction *function = tree_function(tree, tree_function_of(tree, step->id));
    const char *module = function->module;
    if (!*module || !step_is_function(sequence->timeline, step))
        return;
    guint layer = 0;
    if (!g_ptr_array_find_with_equal_func(sequence->layers, module, g_str_equal, &layer)) {
        layer = sequence->layers->len;
        g_ptr_array_add(sequence->layers, (char *)module);
        if (layer < MAX_LAYERS)
            picture_append(sequence->picture, "groups", json_string(module));
    }
    if (layer < MAX_LAYERS)
        set_number(json, "group", layer);
    if (function->source == NAMED_BY_ADDRESS && function->name == function->original) {
        sequence->has_addresses = true;
        return;
    }
    StepId caller = sequence->grid->cells[id].caller;
    InvocationId above = caller == NO_ID ? NO_ID : timeline_step(sequence->timeline, caller)->id;
    if (above == NO_ID ||
        !g_str_equal(module, tree_function(tree, tree_function_of(tree, above))->module))
        g_string_append_printf(detail, "%s%s", detail->len ? ", " : "", module);
}

static void set_time(const Sequence *sequence, const LaneStep *step, json_t *json)
{
    if (step->time_ns == 0)
        return;
    /* A step may precede the first sure sign of its request's arrival. */
    const json_int_t since_ns = (json_int_t)(step->time_ns - sequence->start_ns);
    g_autofree char *time = label_duration((uint64_t)ABS(since_ns));
    json_object_set_new(json, "time_ns", json_integer(since_ns));
    json_object_set_new(json, "time", json_sprintf("%s%s", since_ns < 0 ? "-" : "", time));
}

/* A span extends over the functions that were entered before the unlock, unless another lane may
 * have taken the lock in those rows: the functions have no times to decide by. */
static uint32_t end_of_span(const Sequence *sequence, StepId id, uint32_t lock)
{
    const Timeline *timeline = sequence->timeline;
    const LaneStep *step = timeline_step(timeline, id);
    uint32_t row = grid_end_of_hold(sequence->grid, timeline, id);
    InvocationId release = holds_get(timeline->holds, step->hold).release;
    if (lock == NO_ID || release == NO_ID || sequence->locks->rows[lock].threads->len > 1)
        return row;
    for (; id < timeline->steps->len && timeline_step(timeline, id)->id < release; id++)
        if (timeline_step(timeline, id)->lane == step->lane && is_drawn(sequence, id) &&
            sequence->grid->cells[id].row == row + 1)
            row++;
    return row;
}

static BoxId add_box(const Sequence *sequence, const StepText *text, json_t *more)
{
    return picture_add_box(sequence->picture, &(PictureBox){.label = text->label->str,
                                                            .detail = text->detail->str,
                                                            .tooltip = text->tooltip->str,
                                                            .thread = NO_ID,
                                                            .more = more});
}

static void mark_critical(const Timeline *timeline, StepId id, json_t *json)
{
    const TimeShare *share = timeline_own_share(timeline, id);
    const InvocationId call = timeline_step(timeline, id)->id;
    if (timeline_step(timeline, id)->long_ns > 0 || (tree_call_of(timeline->tree, call) != NO_ID &&
                                                     time_shares_has_call(timeline->shares, call)))
        json_object_set_new(json, "critical", json_true());
    if (!share)
        return;
    g_autofree char *badge = step_text_badge(timeline, share);
    json_object_set_new(json, "badge", json_string(badge));
    json_object_set_new(json, "state", json_string(critical_state_name(share->step.kind)));
}

/* The rows of the long shares that lie between a lane's steps, from one row up to another. */
static void draw_shares(const Sequence *sequence, LaneId lane, uint32_t from_row, uint32_t to_row)
{
    const Timeline *timeline = sequence->timeline;
    const LongStep *all = (const LongStep *)timeline->long_steps->data;
    for (guint i = 0, nth = 0; i < timeline->long_steps->len; i++) {
        nth = i > 0 && all[i - 1].step == all[i].step ? nth + 1 : 0;
        const GridCell *place = &sequence->grid->cells[all[i].step];
        const uint32_t row = place->share_row + nth;
        if (!all[i].has_own_row || !is_drawn(sequence, all[i].step) ||
            timeline_step(timeline, all[i].step)->lane != lane || row < from_row || row >= to_row)
            continue;
        g_auto(StepText) text = step_text_of_share(timeline, all[i].share);
        json_t *json =
            json_pack("{s:i, s:i, s:i, s:b, s:s}", "lane", (int)sequence->grid->columns[lane],
                      "row", (int)row, "depth", (int)place->share_depth, "critical", 1, "state",
                      critical_state_name(all[i].share->step.kind));
        g_autofree char *badge = step_text_badge(timeline, all[i].share);
        if (text.label->len > 0)
            json_object_set_new(json, "badge", json_string(badge));
        else
            g_string_assign(text.label, badge);
        add_box(sequence, &text, json);
    }
}

static void draw_step(Sequence *sequence, StepId id)
{
    const Timeline *timeline = sequence->timeline;
    const LaneStep *step = timeline_step(timeline, id);
    const GridCell *place = &sequence->grid->cells[id];
    uint32_t lock = lock_table_row(sequence->locks, timeline, step);
    g_auto(StepText) text = step_text_new(timeline, id, lock_table_key(lock));
    json_t *json = json_object();
    set_number(json, "lane", sequence->grid->columns[step->lane]);
    set_number(json, "row", place->row);
    set_number(json, "depth", place->depth);
    if (step->kind != STEP_OUTSIDE) {
        set_number(json, "invocation", step->id);
        set_layer(sequence, id, json, text.detail);
        MarkCounts marks = label_marks(timeline->tree, tree_site_of(timeline->tree, step->id));
        picture_append_marks(sequence->picture, text.label, marks, 1);
    }
    if (step->kind == STEP_EVENT) {
        set_number(json, "number", sequence->numbers[id]);
        set_time(sequence, step, json);
        if (timeline->shares)
            mark_critical(timeline, id, json);
    }
    sequence->has_breakpoints |= step->time_ns > 0 &&
                                 tree_role_of(timeline->tree, step->id) == ROLE_FUNCTION &&
                                 !tree_is_probed(timeline->tree, step->id);
    if (text.is_shared)
        json_object_set_new(json, "shared", json_true());
    sequence->has_more |= place->more > 0;
    if (place->more > 0)
        g_string_append_printf(text.label, " (+%u more)", place->more);
    if (step->hold != NO_ID)
        set_number(json, "held_to", end_of_span(sequence, id, lock));
    if (lock != NO_ID)
        set_number(json, "lock", lock);
    sequence->boxes[id] = add_box(sequence, &text, json);
}

static void draw_arrow(const Sequence *sequence, StepId from, StepId id)
{
    static const struct {
        const char *style, *meaning;
    } KINDS[2][2] = {
        {{"solid", "hand-off"}, {"dashed", "hand-off, inferred"}},
        {{"bold", "message"}, {"bold-dashed", "message, inferred"}},
    };
    if (!is_drawn(sequence, from) || !is_drawn(sequence, id))
        return;
    const LaneStep *step = timeline_step(sequence->timeline, id);
    const bool is_message = timeline_is_message(sequence->timeline, from, id);
    const char *style = KINDS[is_message][step->is_inferred].style;
    const char *meaning = KINDS[is_message][step->is_inferred].meaning;
    picture_set_meaning(sequence->picture, style, meaning);
    picture_append(sequence->picture, "arrows",
                   json_pack("{s:i, s:i, s:s, s:s}", "from", (int)sequence->boxes[from], "to",
                             (int)sequence->boxes[id], "style", style, "tooltip", meaning));
}

static void draw_run(const Sequence *sequence, const StepRun *run)
{
    LaneId lane = timeline_step(sequence->timeline, run->first)->lane;
    BoxId first = NO_ID, last = 0;
    for (StepId id = run->first; id <= run->last; id++) {
        if (is_drawn(sequence, id) && timeline_step(sequence->timeline, id)->lane == lane) {
            last = MAX(last, sequence->boxes[id]);
            first = MIN(first, sequence->boxes[id]);
        }
    }
    if (first != NO_ID)
        picture_add_repeat(sequence->picture, first, last, run->count);
}

static void tell_of_stand_in(const Timeline *timeline, Picture *picture)
{
    if (timeline->possible_threads > 1)
        picture_append(picture, "notes",
                       json_sprintf("Any of %u threads may have served this request, so what t%u "
                                    "does here may be for another.",
                                    timeline->possible_threads,
                                    tree_thread(timeline->tree, timeline->stand_in)->number));
}

static void tell_what_is_missing(const Sequence *sequence)
{
    const Grid *grid = sequence->grid;
    const struct {
        uint32_t count;
        const char *one, *several;
    } kinds[] = {
        {grid->left_out.holds, "lock hold", "lock holds"},
        {sequence->locks->left_out, "lock from the table", "locks from the table"},
        {grid->left_out.repeats, "repeated step", "repeated steps"},
        {grid->left_out.minor_calls, "call that moved no data", "calls that moved no data"},
        {grid->left_out.brief_calls, "brief watched call", "brief watched calls"},
        {grid->left_out.frames, "caller", "callers"},
        {grid->left_out.key_steps, "step in the middle", "steps in the middle"},
        {sequence->timeline->members_left_out, "later invocation", "later invocations"},
        {sequence->timeline->threads_left_out, "thread", "threads"},
    };
    size_t remaining = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        remaining += kinds[i].count > 0;
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (kinds[i].count == 0)
            continue;
        remaining--;
        g_string_append_printf(list, "%u %s%s", kinds[i].count,
                               kinds[i].count == 1 ? kinds[i].one : kinds[i].several,
                               remaining > 1    ? ", "
                               : remaining == 1 ? " and "
                                                : "");
    }
    if (list->len > 0)
        picture_tell_left_out(sequence->picture,
                              json_sprintf("The page leaves out %s.", list->str));
}

/* What a reader needs in order not to misread this page. */
static void explain_marks(const Sequence *sequence)
{
    Picture *picture = sequence->picture;
    if (sequence->locks->count + sequence->locks->left_out == 0 && sequence->start_ns != UINT64_MAX)
        picture_append(picture, "notes", json_string("No lock was recorded in these steps."));
    if (sequence->has_breakpoints)
        picture_append(picture, "notes",
                       json_string("Times include a breakpoint's stop at each watched function, "
                                   "which may dominate them."));
    picture_append(picture, "notes", json_string("Intermediate callers may be left out."));
    if (sequence->has_more)
        picture_add_key(picture, "(+N more)", "later steps like this one");
    if (sequence->has_addresses)
        picture_add_key(picture, "fn_…",
                        "has no symbol; after it come its file (≈ if guessed), and a “string” or "
                        "calls from its code");
    if (lock_table_has_nameless(sequence->locks, sequence->timeline))
        picture_add_key(picture, "lock in F",
                        "has no symbol, and is named after the function F that first used it");
}

typedef struct {
    CriticalState state;
    uint64_t total_ns;
} StateTotal;

static int compare_longest_first(const void *left, const void *right)
{
    const StateTotal *a = left, *b = right;
    return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->state, b->state);
}

static void draw_lead(Picture *picture, const TimeShares *shares)
{
    g_autofree char *sentence = time_words_sentence(shares);
    picture_set(picture, "lead", json_string(sentence));
    StateTotal totals[CRITICAL_STATES] = {0};
    FOR_EACH(CriticalStep, step, shares->path) {
        totals[step->kind].state = step->kind;
        totals[step->kind].total_ns += step->end_ns - step->start_ns;
    }
    qsort(totals, CRITICAL_STATES, sizeof *totals, compare_longest_first);
    for (size_t i = 0; i < CRITICAL_STATES && totals[i].total_ns > 0; i++) {
        const char *name = critical_state_name(totals[i].state);
        const double percent = time_shares_percent(shares, totals[i].total_ns);
        g_autofree char *total = label_duration(totals[i].total_ns);
        picture_append(picture, "states",
                       json_pack("{s:s, s:f, s:o, s:o}", "name", name, "percent", percent, "label",
                                 json_sprintf("%.0f%% %s", percent, name), "key",
                                 json_sprintf("%s %s", name, total)));
    }
}

static int compare_rows(const void *left, const void *right, void *all)
{
    const GridCell *cells = all;
    return COMPARE(cells[*(const StepId *)left].row, cells[*(const StepId *)right].row);
}

static void draw_lane(Sequence *sequence, uint32_t column)
{
    const Timeline *timeline = sequence->timeline;
    LaneId lane = 0;
    while (sequence->grid->columns[lane] != column)
        lane++;
    picture_append(sequence->picture, "lanes", lane_json(timeline, timeline_lane(timeline, lane)));
    g_autoptr(GArray) drawn = ARRAY_OF(StepId);
    for (StepId id = 0; id < timeline->steps->len; id++)
        if (timeline_step(timeline, id)->lane == lane && is_drawn(sequence, id))
            g_array_append_val(drawn, id);
    g_array_sort_with_data(drawn, compare_rows, sequence->grid->cells);
    uint32_t row = 0;
    FOR_EACH(StepId, id, drawn) {
        draw_shares(sequence, lane, row, sequence->grid->cells[*id].row);
        row = sequence->grid->cells[*id].row;
        draw_step(sequence, *id);
    }
}

/* `shares` may be NULL. */
static void draw_sequence(Picture *picture, const Graph *graph, Context *context,
                          const TimeShares *shares)
{
    g_auto(Timeline) timeline = timeline_find(graph, context, shares);
    const uint32_t lock_rows = MIN(lock_table_most_rows(&timeline), MAX_LOCK_ROWS);
    g_auto(Grid) grid = grid_fit(&timeline, PAGE_ROWS - (shares ? LEAD_ROWS : 0U) - lock_rows);
    g_auto(LockTable) locks = lock_table_find(&timeline, graph, &grid);
    g_autofree BoxId *boxes = g_new0(BoxId, timeline.steps->len);
    g_autofree uint32_t *numbers = g_new0(uint32_t, timeline.steps->len);
    g_autoptr(GPtrArray) layers = g_ptr_array_new();
    Sequence sequence = {picture,    &timeline, &grid,
                         &locks,     boxes,     numbers,
                         UINT64_MAX, layers,    .has_addresses = false};

    number_events(&sequence);
    for (uint32_t column = 0; column < timeline.lanes->len; column++)
        draw_lane(&sequence, column);
    for (StepId id = 0; id < timeline.steps->len; id++) {
        draw_arrow(&sequence, timeline_step(&timeline, id)->cause, id);
        draw_arrow(&sequence, id, timeline_step(&timeline, id)->reader);
    }
    for (guint i = 0; i < timeline.runs->len; i++)
        draw_run(&sequence, &g_array_index(timeline.runs, StepRun, i));
    lock_table_draw(&locks, &timeline, picture);
    tell_of_stand_in(&timeline, picture);
    tell_what_is_missing(&sequence);
    explain_marks(&sequence);
}

void view_draw_sequence(Picture *picture, const Graph *graph, Context *context,
                        G_GNUC_UNUSED const Weights *weights)
{
    draw_sequence(picture, graph, context, NULL);
}

/* What `follow` gives, but for what `graph` hides or lacks. */
static Graph *part_of_request(const Graph *graph, Context *context, RequestId id)
{
    Graph *part = graph_new(graph->tree);
    g_auto(Journey) journey = requests_journey(context_requests(context), id);
    journey_assign(&journey, part);
    graph_hide(part, graph->hidden);
    graph_keep(part, graph->members);
    return part;
}

json_t *view_build_request(const Graph *graph, Context *context, RequestId id, const char *title)
{
    g_autoptr(TimeShares) shares = time_shares_find(context, id);
    g_autoptr(Graph) part = part_of_request(graph, context, id);
    g_autoptr(Graph) whole = timeline_complete_graph(part, shares);
    Picture *picture = picture_new(graph->tree, "sequence", title);
    draw_lead(picture, shares);
    g_autofree char *caveats = request_caveats(shares->request);
    if (*caveats)
        picture_append(picture, "notes", json_string(caveats));
    draw_sequence(picture, whole, context, shares);
    return picture_finish(picture);
}
