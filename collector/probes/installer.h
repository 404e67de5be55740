/* The collector's end of a ProbeQuestion's connection: the shim, or the helper of an attach,
 * carries out the orders that are sent on it. */
#pragma once

#include "collector/capture/task_table.h"
#include "collector/probes/module_plans.h"
#include "preload/probe_orders.h"

typedef struct {
    TaskTable *tasks;
    pid_t pid;
    const ProbeQuestion *question;
    int socket; /* becomes -1 if an order goes unanswered */
    /* Waits until the socket is readable. False if that takes too long. */
    bool (*await)(void *context, int socket);
    void *context;
    bool forbids_code; /* the process does, or may */
} Installer;

/* `file` is -1 for none. */
ProbeResult installer_send(Installer *installer, const ProbeOrder *order, int file);

/* The Location of each module that the process has mapped: now, or when it was last read. */
GArray *installer_mapped_modules(const Installer *installer, bool rereads);

/* These give the reason as a clause if they fail. */
bool installer_put_probes(Installer *installer, const ListedModule *listed, const char *layout,
                          const ProbePlan *plan, GError **error);
bool installer_hook_loader(Installer *installer, const ListedModule *listed, Binary *loader,
                           GError **error);

/* Whether the process has been given stubs of this layout. */
bool installer_has_layout(const Installer *installer, const char *layout);
