#include "graphsh/import/java_frame.h"

#include "graphsh/import/java_names.h"

/* Takes "java.base@17.0.15/" or "app//" from the start of `text`, and gives the module. */
static void take_module(Span *text, Span *module)
{
    const char *slash = memrchr(text->start, '/', text->length);
    if (!slash)
        return;
    const char *earlier = memrchr(text->start, '/', (size_t)(slash - text->start));
    const char *start = earlier ? earlier + 1 : text->start;
    *module = (Span){start, strcspn(start, "@/")};
    *text = span_between(slash + 1, span_end(*text));
}

/* `name` has a dot before its method. */
static Span without_class_address(Span name, GString *buffer)
{
    const char *dot = memrchr(name.start, '.', name.length);
    Span class = span_between(name.start, dot);
    if (!java_drop_class_address(&class, true))
        return name;
    span_assign(buffer, class);
    return span_of(g_string_append_len(buffer, dot, span_end(name) - dot)->str);
}

bool java_frame_parse(Symbols *symbols, const char *text, GString *scratch, TextFrame *frame)
{
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || !memchr(text, '.', (size_t)(open - text)))
        return false;
    Span name = without_class_address(span_between(text, open), scratch);
    Span file = span_between(open + 1, close), module = NO_SPAN;
    take_module(&name, &module);
    /* jhsdb has the parameters in place of the file:  a.B.c(int) @bci=4, line=7 (Compiled frame) */
    const char *position = strchr(open, ')') < close ? strstr(open, ") @bci=") : NULL;
    if (position)
        file = NO_SPAN;
    take_module(&file, &module);
    *frame = (TextFrame){.symbol = symbols_find(symbols, name, module, NAME_VERBATIM)};
    const char *line = position ? strstr(position, ", line=") : NULL;
    if (line && take_text(&line, ", line="))
        take_id(&line, &frame->line);
    span_drop_id(&file, ':', &frame->line);
    if (!span_is(file, "Native Method") && !span_is(file, "Unknown Source"))
        frame->file = symbols_keep(symbols, file);
    return true;
}
