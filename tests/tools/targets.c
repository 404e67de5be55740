/* usage: targets [--at PATTERN | --at-type CLASS | --owners | --dlmopen | FILE]...
 *
 * Takes the files for the modules of a process, where --dlmopen begins another namespace. Prints a
 * line "watch MODULE ADDRESS" for each function chosen and "unmatched TEXT" for what chose none.
 * With --owners, also "owner MODULE ADDRESS SLOT CLASS" for each virtual function that has one. */
#include "collector/symbols/targets.h"

#include "collector/symbols/hierarchy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_owners(const LoadedModule *modules, size_t count)
{
    g_autoptr(GPtrArray) binaries = g_ptr_array_new_with_free_func((GDestroyNotify)binary_free);
    g_autofree LinkedModule *linked = g_new(LinkedModule, count);
    for (size_t i = 0; i < count; i++) {
        linked[i] =
            (LinkedModule){binary_new(modules[i].module, NULL, NULL), modules[i].link_namespace};
        g_ptr_array_add(binaries, linked[i].binary);
    }
    g_autoptr(Hierarchy) hierarchy = hierarchy_new(linked, count);
    for (size_t i = 0; i < count; i++) {
        const GArray *method_uses = hierarchy_method_uses(hierarchy, i);
        uint64_t last = 0;
        for (guint j = 0; j < method_uses->len; j++) {
            uint64_t address = g_array_index(method_uses, MethodUse, j).address;
            const MethodUse *owner =
                address != last ? hierarchy_owner(hierarchy, i, address) : NULL;
            if (owner)
                printf("owner %zu %" PRIx64 " %u %s\n", i, address, owner->slot,
                       hierarchy_class(hierarchy, owner->holder)->name);
            last = address;
        }
    }
}

static void print_targets(Targets *targets, const LoadedModule *modules, size_t count)
{
    g_autoptr(GArray) found = targets_find(targets, modules, count);
    for (guint i = 0; i < found->len; i++) {
        const TargetFunction *target = &g_array_index(found, TargetFunction, i);
        printf("watch %zu %" PRIx64 "\n", target->loaded, target->address);
    }
    for (int of_classes = 0; of_classes < 2; of_classes++) {
        g_auto(GStrv) unmatched = targets_unmatched(targets, of_classes);
        for (char **text = unmatched; *text; text++)
            printf("unmatched %s\n", *text);
    }
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) opened = g_ptr_array_new_with_free_func((GDestroyNotify)module_close);
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    g_autoptr(GPtrArray) classes = g_ptr_array_new();
    g_autofree LoadedModule *modules = g_new0(LoadedModule, (size_t)argc);
    g_autoptr(GError) error = NULL;
    uint32_t link_namespace = 0;
    bool owners = false;
    for (int i = 1; i < argc && !error; i++) {
        if (strcmp(argv[i], "--at") == 0 && i + 1 < argc) {
            g_ptr_array_add(patterns, argv[++i]);
        } else if (strcmp(argv[i], "--at-type") == 0 && i + 1 < argc) {
            g_ptr_array_add(classes, argv[++i]);
        } else if (strcmp(argv[i], "--owners") == 0) {
            owners = true;
        } else if (strcmp(argv[i], "--dlmopen") == 0) {
            link_namespace++;
        } else {
            Module *module = module_open(open(argv[i], O_RDONLY | O_CLOEXEC), argv[i], &error);
            modules[opened->len] = (LoadedModule){module, 0, link_namespace};
            g_ptr_array_add(opened, module);
        }
    }
    g_ptr_array_add(patterns, NULL);
    g_ptr_array_add(classes, NULL);
    g_autoptr(Targets) targets = error ? NULL
                                       : targets_new((const char *const *)patterns->pdata,
                                                     (const char *const *)classes->pdata, &error);
    if (!targets) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    print_targets(targets, modules, opened->len);
    if (owners)
        print_owners(modules, opened->len);
    return 0;
}
