/* Parts of preload/ are linked in here too. Outside the shim their system calls need no guard. */
#include "preload/kernel.h"

#include "preload/machine.h"

long kernel_call(long number, const long *arguments)
{
    return machine_syscall(number, arguments);
}
