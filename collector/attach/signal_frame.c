#include "collector/attach/signal_frame.h"

#include <cpuid.h>
#include <signal.h>

enum { XSAVE_SOFTWARE_AT = 464, XSAVE_HEADER_AT = 512, XSAVE_LEAST = 576 };

/* mov $SYS_rt_sigreturn, %rax; syscall. Every signal handler returns to these bytes in libc. */
static const char restorer_code[] = {'\x48', '\xc7', '\xc0', 15, 0, 0, 0, '\x0f', '\x05'};

uint64_t signal_frame_find_restorer(const Remote *remote)
{
    const RemoteModule *libc = remote_module(remote, LIBC_SONAME);
    const RemoteTable text =
        remote_mapping(remote, libc ? remote_symbol(remote, libc, "sigaction") : 0);
    g_autofree char *code = g_malloc(text.bytes);
    const char *found = code && remote_read(remote, text.address, code, text.bytes)
                            ? memmem(code, text.bytes, restorer_code, sizeof restorer_code)
                            : NULL;
    return found ? text.address + (uint64_t)(found - code) : 0;
}

/* Writes the extended state below `top` as rt_sigreturn takes it, and returns where; or 0. The
 * kernel refuses more than the thread may use, so it ends with the last part that is in use. */
static uint64_t push_extended_state(const Remote *remote, const SavedState *state, uint64_t top)
{
    enum { XSAVE_LEAF = 13, FIRST_EXTENSION = 2, ALIGNMENT = 64 };
    uint64_t in_use = 0;
    memcpy(&in_use, state->xsave + XSAVE_HEADER_AT, sizeof in_use);
    uint32_t bytes = XSAVE_LEAST;
    for (uint32_t part = FIRST_EXTENSION, size, offset, unused; part < 64; part++)
        if (in_use >> part & 1 &&
            __get_cpuid_count(XSAVE_LEAF, part, &size, &offset, &unused, &unused))
            bytes = MAX(bytes, offset + size);
    const uint32_t end_mark = FP_XSTATE_MAGIC2;
    const struct _fpx_sw_bytes software = {.magic1 = FP_XSTATE_MAGIC1,
                                           .extended_size = bytes + (uint32_t)sizeof end_mark,
                                           .xstate_bv = in_use,
                                           .xstate_size = bytes};
    const uint64_t at = (top - software.extended_size) & ~(uint64_t)(ALIGNMENT - 1);
    return bytes <= state->xsave_bytes && remote_write(remote, at, state->xsave, bytes) &&
                   remote_write(remote, at + XSAVE_SOFTWARE_AT, &software, sizeof software) &&
                   remote_write(remote, at + bytes, &end_mark, sizeof end_mark)
               ? at
               : 0;
}

uint64_t signal_frame_push(const Remote *remote, const SavedState *state, uint64_t top)
{
    enum { HAS_XSTATE_AND_SS = 7 };
    /* Flags that make no sense leave the alternate signal stack as it is. */
    ucontext_t context = {.uc_flags = HAS_XSTATE_AND_SS,
                          .uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
                          .uc_mcontext = machine_context(&state->registers)};
    if (state->xsave_bytes) {
        top = push_extended_state(remote, state, top);
        context.uc_mcontext.fpregs = (void *)top;
    }
    memcpy(&context.uc_sigmask, &state->mask, sizeof state->mask);
    const uint64_t at = (top - sizeof context) & ~(uint64_t)15;
    return top && remote_write(remote, at, &context, sizeof context) ? at : 0;
}
