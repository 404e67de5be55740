#include "viz/chart.h"

#include "common/fail.h"

enum { MAX_ROWS = 1000, MAX_LOCKS = 100 };

static bool read_lanes(Chart *chart, const json_t *lanes, GError **error)
{
    if (json_array_size(lanes) > CHART_MAX_LANES)
        return fail(error, "there are more than %d lanes", CHART_MAX_LANES);
    for (; (size_t)chart->lane_count < json_array_size(lanes); chart->lane_count++) {
        ChartLane *lane = &chart->lanes[chart->lane_count];
        lane->heading = "";
        json_error_t problem;
        if (json_unpack_ex(json_array_get(lanes, (size_t)chart->lane_count), &problem, 0,
                           "{s:s, s?s, s?b}", "label", &lane->label, "heading", &lane->heading,
                           "outside", &lane->outside))
            return fail(error, "lane %d: %s", chart->lane_count, problem.text);
    }
    return true;
}

static bool read_states(Chart *chart, const json_t *states, GError **error)
{
    if (json_array_size(states) > CHART_MAX_STATES)
        return fail(error, "there are more than %d states", CHART_MAX_STATES);
    for (; (size_t)chart->state_count < json_array_size(states); chart->state_count++) {
        ChartState *state = &chart->states[chart->state_count];
        json_error_t problem;
        if (json_unpack_ex(json_array_get(states, (size_t)chart->state_count), &problem, 0,
                           "{s:s, s:s, s:s, s:F}", "name", &state->name, "label", &state->label,
                           "key", &state->key, "percent", &state->percent))
            return fail(error, "state %d: %s", chart->state_count, problem.text);
        if (state->percent < 0 || state->percent > 100)
            return fail(error, "state %d: a percentage goes from 0 to 100", chart->state_count);
    }
    return true;
}

static bool read_keys(Chart *chart, const json_t *keys, GError **error)
{
    if (json_array_size(keys) > CHART_MAX_KEYS)
        return fail(error, "there are more than %d keys", CHART_MAX_KEYS);
    for (; (size_t)chart->key_count < json_array_size(keys); chart->key_count++) {
        ChartKey *key = &chart->keys[chart->key_count];
        json_error_t problem;
        if (json_unpack_ex(json_array_get(keys, (size_t)chart->key_count), &problem, 0,
                           "{s:s, s:s}", "mark", &key->mark, "meaning", &key->meaning))
            return fail(error, "key %d: %s", chart->key_count, problem.text);
    }
    return true;
}

static bool read_locks(Chart *chart, const json_t *locks, GError **error)
{
    if (json_array_size(locks) > MAX_LOCKS)
        return fail(error, "there are more than %d locks", MAX_LOCKS);
    chart->locks = g_new(ChartLock, json_array_size(locks));
    for (; (size_t)chart->lock_count < json_array_size(locks); chart->lock_count++) {
        ChartLock *lock = &chart->locks[chart->lock_count];
        *lock = (ChartLock){.detail = "", .tooltip = ""};
        json_error_t problem;
        if (json_unpack_ex(json_array_get(locks, (size_t)chart->lock_count), &problem, 0,
                           "{s:s, s:s, s?s, s?s}", "key", &lock->key, "label", &lock->label,
                           "detail", &lock->detail, "tooltip", &lock->tooltip))
            return fail(error, "lock %d: %s", chart->lock_count, problem.text);
    }
    return true;
}

static bool read_step(Chart *chart, int index, json_t *json, GError **error)
{
    ChartStep *step = &chart->steps[index];
    *step = (ChartStep){
        .lock = CHART_NONE, .held_to = CHART_NONE, .time = "", .state = "", .badge = ""};
    json_error_t problem;
    if (json_unpack_ex(json, &problem, 0, "{s:i, s:i, s?i, s?i, s?i, s?i, s?s, s?b, s?s, s?s, s?b}",
                       "lane", &step->lane, "row", &step->row, "depth", &step->depth, "number",
                       &step->number, "lock", &step->lock, "held_to", &step->held_to, "time",
                       &step->time, "critical", &step->critical, "state", &step->state, "badge",
                       &step->badge, "shared", &step->shared))
        return fail(error, "box %d: %s", index, problem.text);
    if (step->lane < 0 || step->lane >= chart->lane_count)
        return fail(error, "box %d: there is no lane %d", index, step->lane);
    if (step->lock < CHART_NONE || step->lock >= chart->lock_count)
        return fail(error, "box %d: there is no lock %d", index, step->lock);
    if (step->row < 0 || step->depth < 0 ||
        MAX(MAX(step->row, step->depth), step->held_to) >= MAX_ROWS)
        return fail(error, "box %d: rows and depths go from 0 to %d", index, MAX_ROWS - 1);
    if (step->held_to != CHART_NONE && step->held_to < step->row)
        return fail(error, "box %d: its span ends above it", index);
    if (index > 0 &&
        (step->lane == step[-1].lane ? step->row <= step[-1].row : step->lane < step[-1].lane))
        return fail(error, "box %d: boxes come in order of lane, then of row", index);
    chart->row_count = MAX(chart->row_count, MAX(step->row, step->held_to) + 1);
    return true;
}

static bool read_chart(Chart *chart, GError **error)
{
    const json_t *json = chart->view->json, *boxes = json_object_get(json, "boxes");
    chart->lead = json_string_value(json_object_get(json, "lead")) ?: "";
    if (!read_lanes(chart, json_object_get(json, "lanes"), error) ||
        !read_states(chart, json_object_get(json, "states"), error) ||
        !read_keys(chart, json_object_get(json, "keys"), error) ||
        !read_locks(chart, json_object_get(json, "locks"), error))
        return false;
    chart->steps = g_new(ChartStep, json_array_size(boxes));
    for (int i = 0; i < chart->view->box_count; i++)
        if (!read_step(chart, i, json_array_get(boxes, (size_t)i), error))
            return false;
    return true;
}

Chart *chart_read(const View *view, GError **error)
{
    g_autoptr(Chart) chart = g_new0(Chart, 1);
    chart->view = view;
    if (read_chart(chart, error))
        return g_steal_pointer(&chart);
    g_prefix_error(error, "the view is not valid: ");
    return NULL;
}

void chart_free(Chart *chart)
{
    g_free(chart->steps);
    g_free(chart->locks);
    g_free(chart);
}
