/* The writers, and what they share. */
#pragma once

#include "graphsh/export/export.h"

bool folded_write(const Export *export, GError **error);
bool pprof_write(const Export *export, GError **error);
bool chrome_write(const Export *export, GError **error);

/* A name as other tools have it: "recv" for "::recv". */
const char *export_name(const TreeFunction *function);
/* For a writer whose graph turned out to weigh nothing. */
void export_note_no_weight(const Export *export);
