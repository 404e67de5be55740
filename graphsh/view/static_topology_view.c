#include "graphsh/view/static_topology_view.h"

#include "graphsh/format/words.h"
#include "graphsh/view/picture.h"

enum { MAX_NODES = 40, MAX_SENDS = 3, MAX_NOTES = 12 };

static void draw_node(Picture *picture, const StaticGraph *graph, const StaticNode *node,
                      bool is_unseen)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) pieces = g_strsplit(node->name, " from ", 2);
    g_autofree char *label = label_shorten(pieces[0] ?: "");
    if (pieces[0] && pieces[1]) {
        g_autofree char *place = label_shorten(pieces[1]);
        g_ptr_array_add(lines, g_strconcat("from ", place, NULL));
    }
    const guint listed = node->sends->len <= MAX_SENDS ? node->sends->len : 0;
    for (guint i = 0; i < listed; i++) {
        g_autofree char *send =
            static_nodes_describe_send(graph, &g_array_index(node->sends, ReachSite, i));
        g_ptr_array_add(lines, label_shorten(send));
    }
    if (listed < node->sends->len)
        g_ptr_array_add(lines, g_strdup_printf("can send at %u places", node->sends->len));
    if (node->pointer_sends)
        g_ptr_array_add(lines, g_strdup_printf("%u send%s through any pointer", node->pointer_sends,
                                               plural(node->pointer_sends)));
    json_t *more = json_pack("{s:b, s:i}", "faint", is_unseen, "group", node->is_process);
    if (!g_str_equal(node->instances, "1"))
        json_object_set_new(more, "times", json_string(static_node_brief_count(node)));
    picture_add_box(picture, &(PictureBox){is_unseen ? "never ran" : NULL, label, NULL, node->name,
                                           lines, NO_ID, .more = more});
}

static void add_notes(Picture *picture, const StaticGraph *graph, const GArray *nodes)
{
    g_autoptr(GPtrArray) notes = static_nodes_explain(graph, nodes);
    /* The last two may explain marks, and the others are of one node each. */
    for (guint i = 0; i < notes->len; i++)
        if (i < MAX_NOTES || i + 2 >= notes->len)
            picture_append(picture, "notes", json_string(notes->pdata[i]));
}

json_t *static_topology_view_build(const StaticGraph *graph, const GArray *nodes, bool marks_unseen)
{
    g_autofree char *title =
        g_strconcat(g_array_index(nodes, StaticNode, 0).name, ": static topology", NULL);
    Picture *picture = picture_new(NULL, "network", title);
    bool has_process = false;
    FOR_EACH(const StaticNode, node, nodes)
        has_process |= node->is_process;
    picture_append(picture, "groups", json_string(has_process ? "threads" : ""));
    picture_append(picture, "groups", json_string(has_process ? "processes" : ""));
    picture_set_meaning(picture, "dashed", "can create");
    picture_set_meaning(picture, "times", "at most N threads or processes");
    g_autofree BoxId *boxes = no_ids_new(nodes->len);
    for (guint i = 0; i < nodes->len && picture_box_count(picture) < MAX_NODES; i++) {
        const StaticNode *node = &g_array_index(nodes, StaticNode, i);
        if (node->site != NO_ID && node->creators->len == 0 && !node->ran)
            continue;
        boxes[i] = picture_box_count(picture);
        draw_node(picture, graph, node, marks_unseen && !node->ran);
    }
    for (guint i = 0; i < nodes->len; i++)
        FOR_EACH(const guint, creator, g_array_index(nodes, StaticNode, i).creators)
            if (boxes[i] != NO_ID && boxes[*creator] != NO_ID)
                picture_append(picture, "arrows",
                               json_pack("{s:i, s:i, s:s}", "from", (int)boxes[*creator], "to",
                                         (int)boxes[i], "style", "dashed"));
    add_notes(picture, graph, nodes);
    if (picture_box_count(picture) < nodes->len)
        picture_tell_left_out(picture,
                              json_sprintf("%u of %u nodes are drawn. The table lists the others, "
                                           "which did not fit or have no known creator.",
                                           picture_box_count(picture), nodes->len));
    return picture_finish(picture);
}
