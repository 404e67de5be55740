/* PlantUML's sequence diagrams. Each statement is one line, so that no name begins a line, where
 * the preprocessor looks for directives. The file is ASCII, as PlantUML reads by the locale. */
#include "graphsh/export/diagram.h"

static bool is_special(const char *text, const char *at)
{
    return g_utf8_get_char(at) > G_MAXINT8 || !diagram_is_plain(text, at);
}

static void append_code(GString *text, gunichar character)
{
    g_string_append_printf(text, "<U+%04X>", character);
}

static void write_lane(FILE *stream, uint32_t lane, const char *text)
{
    (void)fprintf(stream, "participant \"%s\" as L%u\n", text, lane);
}

static void write_note(FILE *stream, DiagramNote kind, uint32_t lane, const char *text)
{
    if (kind == NOTE_PAGE && lane > 0)
        (void)fprintf(stream, "note over L0, L%u: %s\n", lane, text);
    else
        (void)fprintf(stream, "rnote over L%u %s: %s\n", lane,
                      kind == NOTE_LONG_STEP ? "#FFB59E" : "#F4F4F4", text);
}

bool plantuml_write(const Export *export, GError **error)
{
    static const DiagramSyntax syntax = {
        .opening = "@startuml\nskinparam shadowing false\n",
        .closing = "@enduml\n",
        .line_break = "\\n",
        .is_special = is_special,
        .append_code = append_code,
        .write_lane = write_lane,
        .write_note = write_note,
        .arrows = {{"->>", "-->>"}, {"->", "-->"}},
    };
    return diagram_write(export, &syntax, error);
}
