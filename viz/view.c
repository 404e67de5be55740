#include "viz/view.h"

#include "common/fail.h"

/* Far past what anyone can read, and what Graphviz can lay out in reasonable time. */
enum { MAX_ITEMS = 10000 };

static const char *const STYLE_NAMES[LINE_STYLES] = {"solid", "dashed", "bold", "bold-dashed",
                                                     "open-dashed"};

static bool check_list(const json_t *list, const char *name, GError **error)
{
    if (list && !json_is_array(list))
        return fail(error, "\"%s\" is not a list", name);
    if (json_array_size(list) > MAX_ITEMS)
        return fail(error, "\"%s\" has more than %d items", name, MAX_ITEMS);
    return true;
}

static bool check_strings(const json_t *list, const char *name, GError **error)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_string(json_array_get(list, i)))
            return fail(error, "\"%s\" holds something other than strings", name);
    return check_list(list, name, error);
}

static bool is_box(const View *view, int index)
{
    return index >= 0 && index < view->box_count;
}

static bool read_box(View *view, int index, json_t *json, GError **error)
{
    Box *box = &view->boxes[index];
    *box = (Box){.heading = "",
                 .detail = "",
                 .tooltip = "",
                 .group = NO_GROUP,
                 .count = 1,
                 .times = "",
                 .frame = NO_FRAME};
    json_error_t problem;
    if (json_unpack_ex(json, &problem, 0, "{s:s, s?s, s?s, s?s, s?o, s?i, s?I, s?b, s?F, s?F}",
                       "label", &box->label, "heading", &box->heading, "detail", &box->detail,
                       "tooltip", &box->tooltip, "lines", &box->lines, "group", &box->group,
                       "count", &box->count, "stub", &box->stub, "heat", &box->heat, "share",
                       &box->share))
        return fail(error, "%s", problem.text);
    if (json_unpack_ex(json, &problem, 0, "{s?s, s?i, s?b}", "times", &box->times, "frame",
                       &box->frame, "faint", &box->faint))
        return fail(error, "%s", problem.text);
    if (box->frame < NO_FRAME || box->frame >= view->frame_count)
        return fail(error, "there is no frame %d", box->frame);
    if (box->group < NO_GROUP || box->group >= (int)json_array_size(view->groups))
        return fail(error, "there is no group %d", box->group);
    if (box->heat < -1 || box->heat > 1)
        return fail(error, "the heat is not from -1 to 1");
    if (box->share < 0 || box->share > 1)
        return fail(error, "the share is not from 0 to 1");
    return check_strings(box->lines, "lines", error);
}

static bool read_arrow(View *view, int index, json_t *json, GError **error)
{
    Arrow *arrow = &view->arrows[index];
    arrow->tooltip = "";
    arrow->weight = -1;
    const char *style = STYLE_NAMES[LINE_SOLID];
    json_error_t problem;
    if (json_unpack_ex(json, &problem, 0, "{s:i, s:i, s?s, s?s, s?o, s?F}", "from", &arrow->from,
                       "to", &arrow->to, "style", &style, "tooltip", &arrow->tooltip, "lines",
                       &arrow->lines, "weight", &arrow->weight))
        return fail(error, "%s", problem.text);
    if (arrow->weight > 1)
        return fail(error, "the weight is above 1");
    if (!is_box(view, arrow->from) || !is_box(view, arrow->to))
        return fail(error, "there is no box %d",
                    is_box(view, arrow->from) ? arrow->to : arrow->from);
    while (arrow->style < LINE_STYLES && !g_str_equal(style, STYLE_NAMES[arrow->style]))
        arrow->style++;
    if (arrow->style == LINE_STYLES)
        return fail(error, "the style is not solid, dashed, bold, bold-dashed or open-dashed");
    return check_strings(arrow->lines, "lines", error);
}

static bool read_repeat(View *view, int index, json_t *json, GError **error)
{
    Repeat *repeat = &view->repeats[index];
    json_error_t problem;
    if (json_unpack_ex(json, &problem, 0, "{s:i, s:i, s:I}", "first", &repeat->first, "last",
                       &repeat->last, "count", &repeat->count))
        return fail(error, "%s", problem.text);
    if (!is_box(view, repeat->first) || !is_box(view, repeat->last) || repeat->first > repeat->last)
        return fail(error, "%d to %d is not a range of boxes", repeat->first, repeat->last);
    return true;
}

static bool read_frame(View *view, int index, json_t *json, GError **error)
{
    BoxFrame *frame = &view->frames[index];
    frame->within = NO_FRAME;
    json_error_t problem;
    if (json_unpack_ex(json, &problem, 0, "{s:s, s?i}", "label", &frame->label, "within",
                       &frame->within))
        return fail(error, "%s", problem.text);
    if (frame->within < NO_FRAME || frame->within >= index ||
        (frame->within != NO_FRAME && view->frames[frame->within].within != NO_FRAME))
        return fail(error, "%d is no earlier, outermost frame", frame->within);
    return true;
}

static bool read_each(View *view, const json_t *list, const char *noun,
                      bool (*read_one)(View *, int, json_t *, GError **), GError **error)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!read_one(view, (int)i, json_array_get(list, i), error)) {
            g_prefix_error(error, "%s %zu: ", noun, i);
            return false;
        }
    }
    return true;
}

static bool read_fields(View *view, GError **error)
{
    json_t *boxes = NULL, *arrows = NULL, *repeats = NULL, *legend = NULL;
    json_error_t problem;
    if (json_unpack_ex(view->json, &problem, 0, "{s:o, s?o, s?o, s?o, s?o, s?o, s?s, s?s}", "boxes",
                       &boxes, "arrows", &arrows, "repeats", &repeats, "legend", &legend, "groups",
                       &view->groups, "notes", &view->notes, "layout", &view->layout, "title",
                       &view->title))
        return fail(error, "%s", problem.text);
    if (!check_list(boxes, "boxes", error) || !check_list(arrows, "arrows", error) ||
        !check_list(repeats, "repeats", error) || !check_strings(view->groups, "groups", error) ||
        !check_strings(view->notes, "notes", error))
        return false;

    const json_t *frames = json_object_get(view->json, "frames");
    if (!check_list(frames, "frames", error))
        return false;
    view->frame_count = (int)json_array_size(frames);
    view->frames = g_new0(BoxFrame, json_array_size(frames));
    view->times_meaning = json_string_value(json_object_get(legend, "times")) ?: "";
    for (LineStyle style = 0; style < LINE_STYLES; style++) {
        const char *meaning = json_string_value(json_object_get(legend, STYLE_NAMES[style]));
        view->meanings[style] = meaning ? meaning : "";
    }
    view->box_count = (int)json_array_size(boxes);
    view->arrow_count = (int)json_array_size(arrows);
    view->repeat_count = (int)json_array_size(repeats);
    view->boxes = g_new0(Box, json_array_size(boxes));
    view->arrows = g_new0(Arrow, json_array_size(arrows));
    view->repeats = g_new0(Repeat, json_array_size(repeats));
    return read_each(view, frames, "frame", read_frame, error) &&
           read_each(view, boxes, "box", read_box, error) &&
           read_each(view, arrows, "arrow", read_arrow, error) &&
           read_each(view, repeats, "repeat", read_repeat, error);
}

View *view_from_json(json_t *json, GError **error)
{
    g_autoptr(View) view = g_new0(View, 1);
    view->layout = "network";
    view->title = "";
    view->json = json_incref(json);
    if (!read_fields(view, error)) {
        g_prefix_error(error, "the view is not valid: ");
        return NULL;
    }
    return g_steal_pointer(&view);
}

View *view_read(FILE *input, GError **error)
{
    json_error_t problem;
    json_auto_t *json = json_loadf(input, 0, &problem);
    if (!json) {
        fail(error, "the view is not JSON: line %d: %s", problem.line, problem.text);
        return NULL;
    }
    return view_from_json(json, error);
}

void view_free(View *view)
{
    json_decref(view->json);
    g_free(view->frames);
    g_free(view->boxes);
    g_free(view->arrows);
    g_free(view->repeats);
    g_free(view);
}
