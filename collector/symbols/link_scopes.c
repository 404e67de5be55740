#include "collector/symbols/link_scopes.h"

#include <string.h>

struct LinkScopes {
    const LinkedModule *modules;
    size_t count;
    GArray **visible;
};

static bool has_name(const LinkedModule *module, const char *needed)
{
    const char *path = module_path(binary_module(module->binary));
    return strcmp(linkage_soname(binary_linkage(module->binary)), needed) == 0 ||
           strcmp(basename(path), basename(needed)) == 0;
}

static bool share_namespace(const LinkScopes *scopes, size_t a, size_t b)
{
    return scopes->modules[a].link_namespace == scopes->modules[b].link_namespace;
}

/* `root` and all that it needs, breadth first. */
static GArray *with_dependencies(const LinkScopes *scopes, size_t root)
{
    g_autofree bool *seen = g_new0(bool, scopes->count);
    GArray *group = g_array_append_val(ARRAY_OF(size_t), root);
    seen[root] = true;
    for (guint i = 0; i < group->len; i++) {
        Binary *binary = scopes->modules[g_array_index(group, size_t, i)].binary;
        const GPtrArray *needed = linkage_needed(binary_linkage(binary));
        for (guint j = 0; j < needed->len; j++) {
            size_t found = 0;
            while (found < scopes->count && !(share_namespace(scopes, root, found) &&
                                              has_name(&scopes->modules[found], needed->pdata[j])))
                found++;
            if (found < scopes->count && !seen[found]) {
                seen[found] = true;
                g_array_append_val(group, found);
            }
        }
    }
    return group;
}

/* A preloaded library is in no DT_NEEDED, but precedes the program's dependencies. */
static GArray *with_preloads(const LinkScopes *scopes, size_t root)
{
    GArray *group = with_dependencies(scopes, root);
    size_t last = root;
    for (guint i = 0; i < group->len; i++)
        last = MAX(last, g_array_index(group, size_t, i));
    g_array_set_size(group, 0);
    for (size_t i = root; i <= last; i++)
        if (share_namespace(scopes, root, i))
            g_array_append_val(group, i);
    return group;
}

static GArray *scope_of_root(const LinkScopes *scopes, size_t root)
{
    size_t first = 0;
    while (!share_namespace(scopes, first, root))
        first++;
    const GArray *global = scopes->visible[first];
    if (!global)
        return with_preloads(scopes, root);
    return g_array_prepend_vals(with_dependencies(scopes, root), global->data, global->len);
}

LinkScopes *link_scopes_new(const LinkedModule *modules, size_t count)
{
    LinkScopes *scopes = g_new(LinkScopes, 1);
    *scopes = (LinkScopes){modules, count, g_new0(GArray *, count)};
    for (size_t root = 0; root < count; root++) {
        if (scopes->visible[root])
            continue;
        g_autoptr(GArray) scope = scope_of_root(scopes, root);
        FOR_EACH(const size_t, module, scope)
            if (!scopes->visible[*module])
                scopes->visible[*module] = g_array_ref(scope);
    }
    return scopes;
}

void link_scopes_free(LinkScopes *scopes)
{
    for (size_t i = 0; i < scopes->count; i++)
        g_array_unref(scopes->visible[i]);
    g_free(scopes->visible);
    g_free(scopes);
}

const GArray *link_scopes_visible(const LinkScopes *scopes, size_t module)
{
    return scopes->visible[module];
}

static uint64_t target_in(const LinkScopes *scopes, size_t module, const Pointer *pointer)
{
    return linkage_own_target(binary_linkage(scopes->modules[module].binary), pointer);
}

bool link_scopes_resolve(const LinkScopes *scopes, size_t from, const Pointer *pointer,
                         size_t *module, uint64_t *address)
{
    *module = from;
    *address = pointer->symbol ? 0 : pointer->target;
    const GArray *visible = scopes->visible[from];
    for (guint i = 0; pointer->symbol && !*address && i < visible->len; i++) {
        *module = g_array_index(visible, size_t, i);
        *address = target_in(scopes, *module, pointer);
    }
    /* The module did load, so its remaining symbols came from RTLD_GLOBAL modules. */
    for (size_t i = 0; pointer->symbol && !*address && i < scopes->count; i++) {
        *module = i;
        *address = share_namespace(scopes, from, i) ? target_in(scopes, i, pointer) : 0;
    }
    return *address != 0;
}
