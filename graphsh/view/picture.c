#include "graphsh/view/picture.h"

#include <inttypes.h>

struct Picture {
    const CallTree *tree;
    json_t *json;
    json_t *boxes, *arrows, *repeats, *notes; /* borrowed from json */
    GArray *threads;                          /* the TreeThreadId of each box */
    bool has_stubs;
    bool has_mark[MARK_KINDS];
    GString *left_out;
};

static const struct {
    const char *style, *meaning;
} EDGES[] = {
    [0] = {"solid", "call"},
    [EDGE_HIDDEN] = {"dashed", "call through hidden invocations"},
    [EDGE_LINK] = {"bold", "fused link"},
    [EDGE_LINK | EDGE_HIDDEN] = {"bold-dashed", "fused link through hidden invocations"},
    [EDGE_INFERRED] = {"open-dashed", "link that is inferred, not observed"},
};

/* A variable's name, unlike the tree's strings, may not be UTF-8. */
static json_t *valid_string(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

static json_t *add_list(json_t *object, const char *key)
{
    json_t *list = json_array();
    json_object_set_new(object, key, list);
    return list;
}

static void set_lines(json_t *object, const GPtrArray *lines)
{
    if (!lines || lines->len == 0)
        return;
    json_t *list = add_list(object, "lines");
    for (guint i = 0; i < lines->len; i++)
        json_array_append_new(list, json_string(lines->pdata[i]));
}

/* A picture is passed on without the warnings that loading its traces gave. */
void picture_list_missing_events(json_t *notes, const CallTree *tree)
{
    g_autoptr(GHashTable) traces = g_hash_table_new(NULL, NULL);
    uint64_t lost = 0;
    bool complete = true;
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const Trace *trace = tree_thread(tree, id)->trace;
        if (trace && g_hash_table_add(traces, (void *)trace)) {
            lost += trace_summary(trace)->lost;
            complete = complete && trace_summary(trace)->complete;
        }
    }
    if (lost > 0)
        json_array_append_new(notes,
                              json_sprintf("%" PRIu64 " events were lost in recording.", lost));
    if (!complete)
        json_array_append_new(notes, json_string("The recording is incomplete."));
}

void picture_note_missing_events(Picture *picture, const CallTree *tree)
{
    picture_list_missing_events(picture->notes, tree);
}

Picture *picture_new(const CallTree *tree, const char *layout, const char *title)
{
    Picture *picture = g_new0(Picture, 1);
    picture->tree = tree;
    json_t *legend = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(EDGES); i++)
        json_object_set_new(legend, EDGES[i].style, json_string(EDGES[i].meaning));
    picture->json = json_pack("{s:s, s:o, s:o}", "layout", layout, "title", valid_string(title),
                              "legend", legend);
    picture->boxes = add_list(picture->json, "boxes");
    picture->arrows = add_list(picture->json, "arrows");
    picture->repeats = add_list(picture->json, "repeats");
    picture->notes = add_list(picture->json, "notes");
    picture->threads = ARRAY_OF(TreeThreadId);
    if (tree)
        picture_note_missing_events(picture, tree);
    picture->left_out = g_string_new(NULL);
    return picture;
}

static json_t *list_of(Picture *picture, const char *key)
{
    json_t *list = json_object_get(picture->json, key);
    return list ? list : add_list(picture->json, key);
}

void picture_append(Picture *picture, const char *key, json_t *item)
{
    json_array_append_new(list_of(picture, key), item);
}

void picture_set(Picture *picture, const char *key, json_t *value)
{
    json_object_set_new(picture->json, key, value);
}

void picture_set_meaning(Picture *picture, const char *style, const char *meaning)
{
    json_object_set_new(json_object_get(picture->json, "legend"), style, json_string(meaning));
}

BoxId picture_box_count(const Picture *picture)
{
    return picture->threads->len;
}

static BoxId append_box(Picture *picture, json_t *box, TreeThreadId thread)
{
    json_array_append_new(picture->boxes, box);
    g_array_append_val(picture->threads, thread);
    return picture->threads->len - 1;
}

BoxId picture_add_box(Picture *picture, const PictureBox *box)
{
    json_t *json = json_pack("{s:s, s:s*, s:s*, s:s*}", "label", box->label, "heading",
                             box->heading, "detail", box->detail, "tooltip", box->tooltip);
    if (box->count > 1)
        json_object_set_new(json, "count", json_integer(box->count));
    set_lines(json, box->lines);
    if (box->more)
        json_object_update_new(json, box->more);
    return append_box(picture, json, box->thread);
}

void picture_add_arrow(Picture *picture, const PictureArrow *arrow)
{
    uint32_t kind = arrow->edge & EDGE_INFERRED ? EDGE_INFERRED : arrow->edge;
    json_t *json = json_pack("{s:i, s:i, s:s, s:s}", "from", (int)arrow->from, "to", (int)arrow->to,
                             "style", EDGES[kind].style, "tooltip",
                             arrow->tooltip ? arrow->tooltip : EDGES[kind].meaning);
    set_lines(json, arrow->lines);
    json_array_append_new(picture->arrows, json);
}

void picture_append_marks(Picture *picture, GString *text, MarkCounts counts, uint32_t calls)
{
    label_append_marks(text, counts, calls);
    for (Mark mark = 0; mark < MARK_KINDS; mark++)
        picture->has_mark[mark] |= counts.of[mark] > 0;
}

void picture_add_stub(Picture *picture, BoxId parent, uint32_t left_out)
{
    json_t *json = json_pack("{s:o, s:b}", "label", json_sprintf("+%u more", left_out), "stub", 1);
    BoxId stub = append_box(picture, json, NO_ID);
    if (parent != NO_ID)
        picture_add_arrow(picture, &(PictureArrow){parent, stub, .tooltip = "not drawn"});
    picture->has_stubs = true;
}

void picture_add_repeat(Picture *picture, BoxId first, BoxId last, uint32_t count)
{
    json_array_append_new(picture->repeats,
                          json_pack("{s:i, s:i, s:I}", "first", (int)first, "last", (int)last,
                                    "count", (json_int_t)count));
}

void picture_tell_left_out(Picture *picture, json_t *sentence)
{
    g_string_append_printf(picture->left_out, "%s%s", picture->left_out->len > 0 ? " " : "",
                           json_string_value(sentence));
    json_array_append_new(picture->notes, sentence);
}

void picture_explain_stubs(Picture *picture, uint32_t total, const char *things)
{
    if (picture->has_stubs)
        picture_tell_left_out(picture,
                              json_sprintf("%u %s need more than %d boxes: the outer levels are "
                                           "drawn, and \"+N more\" counts the rest.",
                                           total, things, VIEW_MAX_BOXES));
}

void picture_explain_missing_arrows(Picture *picture, uint32_t count)
{
    if (count > 0)
        picture_tell_left_out(picture, json_sprintf("%u more %s not drawn.", count,
                                                    count == 1 ? "arrow is" : "arrows are"));
}

/* Only threads that are drawn become groups, so that they get the most distinct colours. */
static void group_by_thread(Picture *picture)
{
    const TreeThreadId *threads = (const TreeThreadId *)picture->threads->data;
    g_autoptr(Bitset) drawn = bitset_new(tree_summary(picture->tree)->threads);
    for (BoxId box = 0; box < picture->threads->len; box++)
        if (threads[box] != NO_ID)
            bitset_add(drawn, threads[box]);

    json_t *groups = list_of(picture, "groups");
    BITSET_FOR_EACH(thread, drawn) {
        for (BoxId box = 0; box < picture->threads->len; box++)
            if (threads[box] == thread)
                json_object_set_new(json_array_get(picture->boxes, box), "group",
                                    json_integer((json_int_t)json_array_size(groups)));
        g_autofree char *name = label_thread(tree_thread(picture->tree, thread));
        json_array_append_new(groups, json_string(name));
    }
}

void picture_add_key(Picture *picture, const char *mark, const char *meaning)
{
    if (g_str_equal(json_string_value(json_object_get(picture->json, "layout")), "sequence"))
        picture_append(picture, "keys", json_pack("{s:s, s:s}", "mark", mark, "meaning", meaning));
    else
        json_array_append_new(picture->notes, json_sprintf("%s  %s", mark, meaning));
}

static void explain_marks(Picture *picture)
{
    for (Mark mark = 0; mark < MARK_KINDS; mark++) {
        g_autofree char *word = g_strdup_printf("[%s]", label_mark_word(mark));
        if (picture->has_mark[mark])
            picture_add_key(picture, word, label_mark_meaning(mark));
    }
}

json_t *picture_finish(Picture *picture)
{
    json_t *json = picture->json;
    if (picture->tree)
        group_by_thread(picture);
    if (picture_box_count(picture) == 0)
        json_array_append_new(picture->notes, json_string("The graph is empty."));
    explain_marks(picture);
    if (picture->left_out->len > 0)
        json_object_set_new(json, "left_out", json_string(picture->left_out->str));
    g_array_unref(picture->threads);
    g_string_free(picture->left_out, true);
    g_free(picture);
    return json;
}
