#include "graphsh/view/grid.h"

static bool in_one_process(const Timeline *timeline, LaneId a, LaneId b)
{
    TreeThreadId one = timeline_lane(timeline, a)->thread, two = timeline_lane(timeline, b)->thread;
    if (one == NO_ID || two == NO_ID)
        return a == b;
    const TreeThread *left = tree_thread(timeline->tree, one);
    const TreeThread *right = tree_thread(timeline->tree, two);
    return left->trace == right->trace && left->pid == right->pid;
}

/* After an untraced client, lanes stand in the order in which arrows reach them, with those of one
 * process together. */
static uint32_t *choose_columns(const Timeline *timeline)
{
    g_autoptr(GArray) met = ARRAY_OF(LaneId);
    for (LaneId lane = 0; lane < timeline->lanes->len; lane++)
        if (timeline_lane(timeline, lane)->opening == OPENED_BY_ACCEPT)
            g_array_append_val(met, lane);
    for (guint i = 0; i < timeline->order->len; i++) {
        const LaneStep *step = timeline_step(timeline, g_array_index(timeline->order, StepId, i));
        if (step->cause != NO_ID)
            g_array_append_val(met, timeline_step(timeline, step->cause)->lane);
        if (step_has_arrow(step))
            g_array_append_val(met, step->lane);
        if (step->partner != NO_ID)
            g_array_append_val(met, timeline_step(timeline, step->partner)->lane);
    }
    uint32_t *columns = g_new(uint32_t, timeline->lanes->len), count = 0;
    for (LaneId lane = 0; lane < timeline->lanes->len; lane++) {
        g_array_append_val(met, lane);
        columns[lane] = NO_ID;
    }
    const LaneId *lanes = (const LaneId *)met->data;
    for (guint i = 0; i < met->len; i++) {
        if (columns[lanes[i]] != NO_ID)
            continue;
        for (guint j = i; j < met->len; j++)
            if (columns[lanes[j]] == NO_ID && in_one_process(timeline, lanes[i], lanes[j]))
                columns[lanes[j]] = count++;
    }
    return columns;
}

typedef struct {
    const Timeline *timeline;
    Grid grid;
    const Ranking *ranking;
    uint32_t *reach;  /* by step, a bit for each other column that its arrows need in its row */
    Bitset *left_out; /* in the present attempt */
} Fitting;

static uint32_t column_of(const Fitting *fitting, StepId id)
{
    return fitting->grid.columns[timeline_step(fitting->timeline, id)->lane];
}

static void add_reach(Fitting *fitting, StepId from, StepId to)
{
    uint32_t a = column_of(fitting, from), b = column_of(fitting, to);
    for (uint32_t column = MIN(a, b) + 1; column < MAX(a, b); column++)
        fitting->reach[from] |= 1U << column;
}

static void find_reaches(Fitting *fitting)
{
    for (StepId id = 0; id < fitting->timeline->steps->len; id++) {
        const LaneStep *step = timeline_step(fitting->timeline, id);
        if (step->cause != NO_ID)
            add_reach(fitting, step->cause, id);
        if (step->reader != NO_ID)
            add_reach(fitting, id, step->reader);
        if (step->partner != NO_ID) {
            add_reach(fitting, id, step->partner);
            fitting->reach[id] |= 1U << column_of(fitting, step->partner);
        }
    }
}

/* The state of one attempt to fill the rows. */
typedef struct {
    uint32_t *free_from; /* by column */
    StepId *roots;       /* by column, of the outline that is being drawn */
    Bitset *visited;
    GArray *chain;
} Cursor;

/* Lists the step and its callers that are still to be drawn, innermost first. Returns the drawn
 * step that they hang from, or NO_ID. */
static StepId list_chain(Fitting *fitting, Cursor *cursor, StepId id)
{
    g_array_set_size(cursor->chain, 0);
    for (; id != NO_ID; id = timeline_step(fitting->timeline, id)->caller) {
        if (fitting->grid.cells[id].row != NO_ID)
            break;
        if (!bitset_has(fitting->left_out, id))
            g_array_append_val(cursor->chain, id);
        else if (timeline_step(fitting->timeline, id)->kind == STEP_FRAME &&
                 !bitset_has(cursor->visited, id))
            fitting->grid.left_out.frames++;
        bitset_add(cursor->visited, id);
    }
    return id;
}

static StepId root_of(const Grid *grid, StepId id)
{
    while (grid->cells[id].caller != NO_ID)
        id = grid->cells[id].caller;
    return id;
}

static void place_event(Fitting *fitting, Cursor *cursor, StepId id)
{
    Grid *grid = &fitting->grid;
    uint32_t column = column_of(fitting, id);
    StepId caller = list_chain(fitting, cursor, id);
    /* After a stack that was cut, or a coroutine's, an indent would mean one of its frames. */
    if (caller != NO_ID && root_of(grid, caller) != cursor->roots[column])
        caller = NO_ID;
    const uint32_t share_row = MAX(grid->rows, cursor->free_from[column]);
    const uint32_t share_depth = caller == NO_ID ? 0 : grid->cells[caller].depth + 1;
    const uint32_t share_rows = timeline_count_share_rows(fitting->timeline, id);
    if (share_rows > 0)
        cursor->free_from[column] = share_row + share_rows;
    uint32_t row = MAX(grid->rows, cursor->free_from[column] + cursor->chain->len - 1);
    uint32_t columns = fitting->timeline->lanes->len;
    for (uint32_t other = 0; other < columns; other++)
        if (fitting->reach[id] & 1U << other)
            row = MAX(row, cursor->free_from[other]);
    for (uint32_t other = 0; other < columns; other++)
        if (other == column || fitting->reach[id] & 1U << other)
            cursor->free_from[other] = row + 1;
    for (guint i = cursor->chain->len; i-- > 0;) {
        StepId next = g_array_index(cursor->chain, StepId, i);
        grid->cells[next] = (GridCell){
            row - i,    caller == NO_ID ? 0 : grid->cells[caller].depth + 1, caller, 0, share_row,
            share_depth};
        caller = next;
    }
    cursor->roots[column] = root_of(grid, id);
    StepId outside = timeline_step(fitting->timeline, id)->partner;
    if (outside != NO_ID)
        grid->cells[outside] = (GridCell){.row = row, .caller = NO_ID};
    grid->rows = row + 1;
}

static void count_left_out(Fitting *fitting, StepId id)
{
    Grid *grid = &fitting->grid;
    const LaneStep *step = timeline_step(fitting->timeline, id);
    StepRank rank = fitting->ranking->of[id];
    *(step->hold != NO_ID    ? &grid->left_out.holds
      : rank == RANK_AGAIN   ? &grid->left_out.repeats
      : rank == RANK_WATCHED ? &grid->left_out.brief_calls
      : rank >= RANK_KEY     ? &grid->left_out.key_steps
                             : &grid->left_out.minor_calls) += step->times;
    if (fitting->ranking->like[id] != NO_ID)
        grid->cells[fitting->ranking->like[id]].more += step->times;
}

/* Whether the page fits without the first `count` steps of the drop order. */
static bool attempt(Fitting *fitting, uint32_t count, uint32_t max_rows)
{
    const Timeline *timeline = fitting->timeline;
    g_autoptr(Bitset) left_out = bitset_new(timeline->steps->len);
    for (uint32_t i = 0; i < count; i++)
        bitset_add(left_out, g_array_index(fitting->ranking->drop_order, StepId, i));
    fitting->left_out = left_out;
    fitting->grid = (Grid){.cells = fitting->grid.cells, .columns = fitting->grid.columns};
    for (StepId id = 0; id < timeline->steps->len; id++)
        fitting->grid.cells[id] = (GridCell){.row = NO_ID};

    g_autofree uint32_t *free_from = g_new0(uint32_t, timeline->lanes->len);
    g_autofree StepId *roots = g_new0(StepId, timeline->lanes->len);
    g_autoptr(Bitset) visited = bitset_new(timeline->steps->len);
    g_autoptr(GArray) chain = ARRAY_OF(StepId);
    Cursor cursor = {free_from, roots, visited, chain};
    for (guint i = 0; i < timeline->order->len && fitting->grid.rows <= max_rows; i++) {
        StepId id = g_array_index(timeline->order, StepId, i);
        if (bitset_has(left_out, id))
            count_left_out(fitting, id);
        else
            place_event(fitting, &cursor, id);
    }
    return fitting->grid.rows <= max_rows;
}

/* Drops noise, repeats and arrows whole, since a part of any would mislead. */
static uint32_t round_up(const Ranking *ranking, uint32_t count, uint32_t max_rows)
{
    if (count <= ranking->ends[RANK_NOISE])
        return count > 0 ? ranking->ends[RANK_NOISE] : 0;
    if (count > ranking->ends[RANK_LOCK_AGAIN] || count - ranking->ends[RANK_NOISE] > max_rows)
        return MAX(count, ranking->ends[RANK_AGAIN]);
    return count;
}

Grid grid_fit(const Timeline *timeline, uint32_t max_rows)
{
    g_auto(Ranking) ranking = ranking_find(timeline);
    g_autofree uint32_t *reach = g_new0(uint32_t, timeline->steps->len);
    Grid grid = {g_new(GridCell, timeline->steps->len), choose_columns(timeline), .rows = 0};
    Fitting fitting = {timeline, grid, &ranking, reach, NULL};
    find_reaches(&fitting);

    uint32_t fewest = timeline->shares ? ranking.ends[RANK_NOISE] : 0;
    uint32_t enough = ranking.drop_order->len;
    while (fewest < enough) {
        uint32_t middle = (fewest + enough) / 2;
        if (attempt(&fitting, middle, max_rows))
            enough = middle;
        else
            fewest = middle + 1;
    }
    attempt(&fitting, round_up(&ranking, enough, max_rows), NO_ID);
    return fitting.grid;
}

void grid_clear(Grid *grid)
{
    g_free(grid->cells);
    g_free(grid->columns);
}

uint32_t grid_end_of_hold(const Grid *grid, const Timeline *timeline, StepId id)
{
    const LaneStep *step = timeline_step(timeline, id);
    StepId last = step->held_to;
    while (grid->cells[last].row == NO_ID || timeline_step(timeline, last)->lane != step->lane ||
           timeline_step(timeline, last)->kind != STEP_EVENT)
        last--;
    return grid->cells[last].row;
}
