#include "collector/symbols/naming.h"

struct Naming {
    NamesOpener *open;
    void *context;
    GHashTable *names; /* by Module */
};

Naming *naming_new(NamesOpener *open, void *context)
{
    Naming *naming = g_new(Naming, 1);
    *naming = (Naming){open, context,
                       g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)names_close)};
    return naming;
}

void naming_free(Naming *naming)
{
    g_hash_table_unref(naming->names);
    g_free(naming);
}

NamedSite naming_site(Naming *naming, G_GNUC_UNUSED const GPtrArray *process, const Module *module,
                      const CodePlace *place)
{
    Names *names = g_hash_table_lookup(naming->names, module);
    if (!names) {
        names = naming->open ? naming->open(module, naming->context) : names_open(module);
        g_hash_table_insert(naming->names, (Module *)module, names);
    }
    return (NamedSite){.frames = names_at(names, place)};
}
