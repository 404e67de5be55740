/* Finds the tables that Go's linker leaves for the runtime's own tracebacks. They survive
 * stripping. Their section has another name or none in some builds, so they are found as the
 * runtime finds them: through its `moduledata`. */
#pragma once

#include "collector/symbols/image.h"
#include "trace/bytes.h"

#include <libelf.h>

/* Each is named after the first release that wrote it. */
typedef enum { GO_1_16, GO_1_18, GO_1_20 } GoVersion;

enum { GO_FUNCDATA_BASES = 10 };

typedef struct {
    GoVersion version;
    GArray *storage; /* the bytes of the next five */
    Bytes names, units, files, values, functions;
    uint64_t function_count;
    uint64_t text; /* the address from which functions' entries count, since Go 1.18 */
    /* One of these is the address from which funcdata counts. Its field moves from release to
     * release, and the version does not tell where. */
    uint64_t funcdata_bases[GO_FUNCDATA_BASES];
} GoModuleData;

/* A quick test, which is true for any release of Go since 1.13. */
bool go_module_data_is_expected(Elf *elf, ElfImage *image);

/* On success, `data->storage` is for g_array_unref(). */
bool go_module_data_read(ElfImage *image, GoModuleData *data);
