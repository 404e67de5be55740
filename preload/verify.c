#include "preload/verify.h"

#include "preload/kernel.h"
#include "preload/ring.h"
#include "preload/rules.h"
#include "preload/thread.h"

void verify_stack(const Frame *frame, uint32_t stack)
{
    HOLD_SIGNALS;
    VerifyQuestion question = {.wrapper_frame = (uint64_t)frame, .unloads = rules_unloads};
    machine_save_registers(&question);
    Answer answer;
    if (thread_join())
        ring_ask((Slot){.kind = SLOT_VERIFY, .stack = stack, .value = sizeof question}, &question,
                 &answer);
}
