/* Parts of preload/ are linked in here too. Outside the shim their system calls need no guard. */
#include "preload/kernel.h"

long kernel_call(long number, const long *arguments)
{
    return cpu_syscall(number, arguments);
}
