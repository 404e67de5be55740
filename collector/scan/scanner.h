/* Makes the call graph of a program and its libraries. */
#pragma once

#include "collector/scan/libraries.h"
#include "trace/scan.h"

Scan *scanner_run(const Libraries *libraries, GError **error);
