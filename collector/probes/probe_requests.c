#include "collector/probes/probe_requests.h"

#include "collector/probes/own_locks.h"
#include "collector/probes/tls_requests.h"
#include "common/arrays.h"

static ProbeRequester *const requesters[] = {
    own_locks_request,
    tls_request_probes,
    NULL,
};

GArray *probe_requests_list(const RecordOptions *options)
{
    GArray *requests = ARRAY_OF(ProbeRequest);
    for (ProbeRequester *const *requester = requesters; *requester; requester++)
        (*requester)(options, requests);
    return requests;
}
