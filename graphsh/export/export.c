#include "graphsh/export/export.h"

const char *export_name(const TreeFunction *function)
{
    const char *name = function->name;
    return g_str_has_prefix(name, "::") && name[2] ? name + 2 : name;
}

void export_note_no_weight(const Export *export)
{
    g_ptr_array_add(export->notes, g_strdup_printf("nothing in the graph has weight by %s",
                                                   weights_name(export->weights)));
}
