/* Mermaid's sequence diagrams. */
#include "graphsh/export/diagram.h"

enum { LIGATURE_FL = 0xfb02, PILCROW = 0xb6 };

/* While it parses, Mermaid keeps codes as text that has the two characters above. It damages the
 * codes in a line that has "style" or "classDef", and takes "wrap:" for an option. */
static bool is_special(const char *text, const char *at)
{
    const gunichar character = g_utf8_get_char(at);
    if (character > G_MAXINT8)
        return character == LIGATURE_FL || character == PILCROW || g_unichar_isspace(character);
    return !diagram_is_plain(text, at) || g_str_has_prefix(at, "style") ||
           g_str_has_prefix(at, "classDef") || g_str_has_prefix(at, "wrap:");
}

static void append_code(GString *text, gunichar character)
{
    g_string_append_printf(text, "#%u;", character);
}

static void write_lane(FILE *stream, uint32_t lane, const char *text)
{
    (void)fprintf(stream, "participant L%u as %s\n", lane, text);
}

static void write_note(FILE *stream, DiagramNote kind, uint32_t lane, const char *text)
{
    /* A note over several lanes does not grow with its text. */
    if (kind == NOTE_PAGE)
        (void)fprintf(stream, "Note over L%u: %s\n", (lane + 1) / 2, text);
    else if (kind == NOTE_LONG_STEP)
        (void)fprintf(stream, "rect rgba(230, 80, 40, 0.5)\nNote over L%u: %s\nend\n", lane, text);
    else
        (void)fprintf(stream, "Note over L%u: %s\n", lane, text);
}

bool mermaid_write(const Export *export, GError **error)
{
    static const DiagramSyntax syntax = {
        .opening = "%%{init: {\"sequence\": {\"noteAlign\": \"left\"}}}%%\nsequenceDiagram\n",
        .closing = "",
        .line_break = "<br/>",
        .is_special = is_special,
        .append_code = append_code,
        .write_lane = write_lane,
        .write_note = write_note,
        .arrows = {{"-)", "--)"}, {"->>", "-->>"}},
    };
    return diagram_write(export, &syntax, error);
}
