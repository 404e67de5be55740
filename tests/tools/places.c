/* usage: places FILE [--rules] < ADDRESSES
 *
 * Prints what the collector makes of an ELF file, as JSON lines: the module, then a place for each
 * hex address. An address is a return address, or with a leading ! an interrupted instruction.
 * With --rules it reads no names. */
#include "collector/symbols/names.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static void print(json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(value);
}

static void print_module(const Module *module)
{
    static const char *const kinds[] = {"other", "libc", "loader", "shim"};
    uint64_t start = 0;
    uint64_t end = 0;
    module_extent(module, false, &start, &end);
    print(json_pack("{ss ss ss sI sI sI}", "name", module_name(module), "build_id",
                    module_build_id(module), "kind", kinds[module_kind(module)], "start", start,
                    "end", end, "entry", module_entry(module)));
}

static json_t *list_frames(const GArray *frames)
{
    json_t *list = json_array();
    for (guint i = 0; i < frames->len; i++) {
        const NamedFrame *frame = &g_array_index(frames, NamedFrame, i);
        json_array_append_new(list, json_pack("[ssi]", frame->name, frame->file, frame->line));
    }
    return list;
}

static json_t *describe_rule(const CodePlace *place)
{
    static const char *const kinds[] = {"cut", "outermost", "offset", "indirect", "signal"};
    static const char *const saved[] = {"not", "lost", "frame", "rbp"};
    const Rule *rule = &place->rule;
    return json_pack("{ss si si si s[si] s[si] sI sI}", "kind", kinds[rule->kind], "base",
                     rule->base, "offset", rule->offset, "addend", rule->addend, "rbp",
                     saved[rule->rbp.kind], rule->rbp.offset, "rbx", saved[rule->rbx.kind],
                     rule->rbx.offset, "address", place->address, "entry_start",
                     place->function_start);
}

static json_t *describe_names(Names *names, const CodePlace *place)
{
    g_autoptr(GArray) frames = names_at(names, place);
    const NamedFrame *frame = &g_array_index(frames, NamedFrame, 0);
    return json_pack("{ss sI so}", "name", frame->name, "function_start", frame->function_start,
                     "frames", list_frames(frames));
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    g_autoptr(GError) error = NULL;
    g_autoptr(Module) module = module_open(open(argv[1], O_RDONLY | O_CLOEXEC), argv[1], &error);
    if (!module) {
        fprintf(stderr, "%s\n", error->message);
        return 1;
    }
    static const DebugSearch search = {0};
    module_set_debug_search(module, &search);
    g_autoptr(Names) names = argc == 2 ? names_open(module) : NULL;
    print_module(module);
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        bool interrupted = line[0] == '!';
        CodePlace place = module_place(module, strtoull(line + interrupted, NULL, 16), interrupted);
        print(names ? describe_names(names, &place) : describe_rule(&place));
    }
    return 0;
}
