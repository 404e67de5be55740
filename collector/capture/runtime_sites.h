/* Gives the trace the sites, functions and packages of Python, Java and JavaScript. */
#pragma once

#include "collector/runtimes/runtime.h"
#include "trace/writer.h"

typedef struct RuntimeSites RuntimeSites;

RuntimeSites *runtime_sites_new(TraceWriter *writer);
void runtime_sites_free(RuntimeSites *sites);

/* The writer has begun another trace. */
void runtime_sites_restart(RuntimeSites *sites);

SiteId runtime_sites_add(RuntimeSites *sites, const RuntimeFrame *frame);

/* Names a site that was added before its function was known. */
void runtime_sites_name(RuntimeSites *sites, SiteId site, const RuntimeFrame *frame);
