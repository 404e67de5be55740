#include "signal_frame.h"

#include <cpuid.h>
#include <elf.h>
#include <glib.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

enum { XSAVE_SOFTWARE_AT = 464, XSAVE_HEADER_AT = 512, XSAVE_LEAST = 576 };

static bool write_to(int memory, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool signal_frame_save(pid_t tid, SavedState *state)
{
    struct iovec xsave = {state->xsave, sizeof state->xsave};
    const bool saved = ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &xsave) == 0;
    state->xsave_bytes = xsave.iov_len;
    return saved && ptrace(PTRACE_GETSIGMASK, tid, sizeof state->mask, &state->mask) == 0;
}

void signal_frame_restore(pid_t tid, SavedState *state)
{
    ptrace(PTRACE_SETREGSET, tid, NT_X86_XSTATE, &(struct iovec){state->xsave, state->xsave_bytes});
    ptrace(PTRACE_SETSIGMASK, tid, sizeof state->mask, &state->mask);
}

/* Writes the extended state below `top` as rt_sigreturn takes it, and returns where; or 0. The
 * kernel refuses more than the thread may use, so it ends with the last part that is in use. */
static uint64_t push_extended_state(int memory, const SavedState *state, uint64_t top)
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
    return bytes <= state->xsave_bytes && write_to(memory, at, state->xsave, bytes) &&
                   write_to(memory, at + XSAVE_SOFTWARE_AT, &software, sizeof software) &&
                   write_to(memory, at + bytes, &end_mark, sizeof end_mark)
               ? at
               : 0;
}

uint64_t signal_frame_push(int memory, const SavedState *state, uint64_t top)
{
    enum { HAS_XSTATE_AND_SS = 7 };
    /* Invalid flags make the kernel leave the alternate signal stack as it is. */
    ucontext_t context = {.uc_flags = HAS_XSTATE_AND_SS,
                          .uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
                          .uc_mcontext = machine_context(&state->registers)};
    if (state->xsave_bytes) {
        top = push_extended_state(memory, state, top);
        context.uc_mcontext.fpregs = (void *)top;
    }
    memcpy(&context.uc_sigmask, &state->mask, sizeof state->mask);
    const uint64_t at = (top - sizeof context) & ~(uint64_t)15;
    return top && write_to(memory, at, &context, sizeof context) ? at : 0;
}

uint64_t signal_frame_pc_place(uint64_t sp)
{
    return sp + offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]);
}
