#include "viz/caption.h"

#include "viz/style.h"
#include "viz/text.h"

enum { GROUPS_PER_ROW = 6, MAX_GROUPS = 18 };

#define ROW "<TR><TD ALIGN=\"LEFT\">"
#define END_ROW "</TD></TR>"

static void append_swatch(GString *markup, const View *view, int group)
{
    GroupColours colours = style_of_group(group);
    g_string_append_printf(markup, "<TD BORDER=\"1\" BGCOLOR=\"%s\" COLOR=\"%s\">", colours.fill,
                           colours.border);
    text_append_markup(markup, json_string_value(json_array_get(view->groups, (size_t)group)));
    g_string_append(markup, "</TD>");
}

static void append_groups(GString *markup, const View *view)
{
    int count = (int)json_array_size(view->groups);
    if (count == 0 || json_string_length(json_array_get(view->groups, 0)) == 0)
        return;
    g_string_append(markup, ROW "<TABLE BORDER=\"0\" CELLSPACING=\"3\" CELLPADDING=\"2\"><TR>");
    for (int group = 0; group < MIN(count, MAX_GROUPS); group++) {
        if (group > 0 && group % GROUPS_PER_ROW == 0)
            g_string_append(markup, "</TR><TR>");
        append_swatch(markup, view, group);
    }
    if (count > MAX_GROUPS)
        g_string_append_printf(markup, "<TD>and %d others</TD>", count - MAX_GROUPS);
    g_string_append(markup, "</TR></TABLE>" END_ROW);
}

static void append_key(GString *markup, const char *colour, const char *sample, const char *meaning)
{
    g_string_append_printf(markup, ROW "<FONT COLOR=\"%s\">%s</FONT>  ", colour, sample);
    text_append_markup(markup, meaning);
    g_string_append(markup, END_ROW);
}

static void append_keys(GString *markup, const View *view)
{
    bool used[LINE_STYLES] = {false};
    for (int i = 0; i < view->arrow_count; i++)
        used[view->arrows[i].style] |= !view->boxes[view->arrows[i].to].stub;
    for (LineStyle style = 0; style < LINE_STYLES; style++)
        if (used[style] && *view->meanings[style])
            append_key(markup, style_of_arrow(style)->colour, style_of_arrow(style)->sample,
                       view->meanings[style]);

    bool repeats = view->repeat_count > 0;
    for (int i = 0; i < view->box_count; i++)
        repeats |= view->boxes[i].count > 1;
    if (repeats)
        append_key(markup, COUNT_INK, "<B>×N</B>", "N times in a row; the first is drawn");
    bool multiplies = false;
    for (int i = 0; i < view->box_count; i++)
        multiplies |= *view->boxes[i].times != '\0';
    if (multiplies && *view->times_meaning)
        append_key(markup, COUNT_INK, "<B>×N</B>", view->times_meaning);
}

char *caption_markup(const View *view)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    if (*view->title) {
        g_string_append(rows, ROW "<B>");
        text_append_in_font(rows, "POINT-SIZE=\"11\"", view->title);
        g_string_append(rows, "</B>" END_ROW);
    }
    for (size_t i = 0; i < json_array_size(view->notes); i++) {
        g_string_append(rows, ROW);
        text_append_markup(rows, json_string_value(json_array_get(view->notes, i)));
        g_string_append(rows, END_ROW);
    }
    append_groups(rows, view);
    append_keys(rows, view);
    if (rows->len == 0)
        return NULL;
    return g_strdup_printf("<TABLE BORDER=\"0\" CELLSPACING=\"0\" CELLPADDING=\"1\">%s"
                           "<TR><TD HEIGHT=\"6\"></TD></TR></TABLE>",
                           rows->str);
}
