#include "preload/sandbox.h"

#include "preload/needed_calls.h"
#include "preload/state.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>

HOT_DATA _Atomic(BpfFilter *) sandbox_filters;

/* The shim can do without these, so a program that inherits a filter is told which it forbids. */
static const long optional_calls[][7] = {
    {SYS_process_vm_readv}, {SYS_getrandom}, {SYS_getsockopt, 0, IPPROTO_TCP, TCP_INFO}};
enum { OPTIONAL_CALLS = sizeof optional_calls / sizeof *optional_calls };
_Static_assert(1 << OPTIONAL_CALLS <= 10, "a set of them is passed on as one digit");

HOT_DATA static unsigned inherited_bans;

static bool filters_allow(long number, const long *arguments)
{
    for (BpfFilter *filter = sandbox_filters; filter; filter = filter->next)
        if (!bpf_filter_allows(filter, number, arguments))
            return false;
    return true;
}

static bool is_banned(long number, const long *arguments)
{
    for (unsigned i = 0; i < OPTIONAL_CALLS; i++) {
        const long *call = optional_calls[i];
        if (inherited_bans >> i & 1 && number == call[0] &&
            (number != SYS_getsockopt || (arguments[1] == call[2] && arguments[2] == call[3])))
            return true;
    }
    return false;
}

HOT bool sandbox_allows(long number, const long *arguments)
{
    return (!inherited_bans || !is_banned(number, arguments)) &&
           (!RELAXED(sandbox_filters) || filters_allow(number, arguments));
}

unsigned sandbox_bans(void)
{
    unsigned bans = 0;
    for (unsigned i = 0; i < OPTIONAL_CALLS; i++)
        bans |= (unsigned)!sandbox_allows(optional_calls[i][0], optional_calls[i] + 1) << i;
    return bans;
}

void sandbox_inherit_bans(unsigned bans)
{
    inherited_bans |= bans;
}

bool sandbox_allows_start(void)
{
    for (const NeededCall *call = needed_calls; call->name; call++)
        if (call->needs & (NEEDED_TO_RECORD | NEEDED_TO_START) &&
            !sandbox_allows(call->number, call->arguments))
            return false;
    return true;
}

unsigned sandbox_filter_count(void)
{
    unsigned count = 0;
    for (const BpfFilter *filter = sandbox_filters; filter; filter = filter->next)
        count++;
    return count;
}

void sandbox_add_filter(BpfFilter *filter)
{
    filter->next = sandbox_filters;
    while (!atomic_compare_exchange_weak(&sandbox_filters, &filter->next, filter))
        continue;
}
