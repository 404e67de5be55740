#include "preload/verify.h"

#include "preload/kernel.h"
#include "preload/rules.h"
#include "preload/thread.h"

void verify_stack(const WrapperFrame *frame, uint32_t stack)
{
    HOLD_SIGNALS;
    VerifyQuestion question = {.wrapper_frame = (uint64_t)frame, .unloads = rules_unloads};
    cpu_save_registers(&question.pc, question.registers);
    Answer answer;
    if (thread_join())
        ring_ask((Slot){.kind = SLOT_VERIFY, .stack = stack, .value = sizeof question}, &question,
                 &answer);
}
