/* usage: sites FILE [LIBRARY...] < RETURN_ADDRESSES
 *
 * Names each hex address of FILE as a site in a process that has these files, one JSON line each.
 */
#include "collector/symbols/naming.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static json_t *describe(const NamedFrame *frame)
{
    return json_pack("{ss ss sI sb ss ss ss? ss?}", "name", frame->name, "source",
                     name_source_word(frame->source), "start", frame->function_start, "linker",
                     (frame->flags & FRAME_LINKER) != 0, "file", frame->function_file, "file_by",
                     file_source_word(frame->file_source), "hint", frame->hint.text, "hint_by",
                     hint_kind_word(frame->hint.kind));
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) process = g_ptr_array_new_with_free_func((GDestroyNotify)module_close);
    for (int i = 1; i < argc; i++) {
        Module *module = module_open(open(argv[i], O_RDONLY | O_CLOEXEC), argv[i], NULL);
        if (!module)
            return 1;
        g_ptr_array_add(process, module);
    }
    g_autoptr(Naming) naming = naming_new(NULL, NULL);
    for (char line[64]; argc > 1 && fgets(line, sizeof line, stdin);) {
        const CodePlace place = module_place(process->pdata[0], strtoull(line, NULL, 16), false);
        const NamedSite site = naming_site(naming, process, process->pdata[0], &place);
        json_t *report =
            json_pack("{so so?}", "function", describe(&g_array_index(site.frames, NamedFrame, 0)),
                      "callee", site.callee_module ? describe(&site.callee) : NULL);
        json_dumpf(report, stdout, JSON_COMPACT);
        putchar('\n');
        json_decref(report);
        g_array_unref(site.frames);
    }
    return 0;
}
