// Runs code an instruction at a time, and unwinds from the signal handler at each.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <set>
#include <unwind.h>
#include <vector>

namespace
{
using Stack = std::vector<uintptr_t>; // a pc, then its stack pointer and rbx, for each frame
enum { TRAP_FLAG = 0x100, FRAME_WORDS = 3, RBX = 3 };

std::vector<Stack> stacks;
long stub_steps, throw_at;

const char *module_of(uintptr_t pc)
{
    dl_find_object found;
    return _dl_find_object((void *)pc, &found) == 0 ? found.dlfo_link_map->l_name : "?";
}

bool is_in_probe(uintptr_t pc)
{
    return strstr(module_of(pc), "stubs.so") || strstr(module_of(pc), "apply_plan");
}

_Unwind_Reason_Code add_frame(_Unwind_Context *context, void *stack)
{
    int is_exact;
    uintptr_t pc = _Unwind_GetIPInfo(context, &is_exact);
    pc -= !is_exact;
    if (!*module_of(pc)) // the program's own
        ((Stack *)stack)
            ->insert(((Stack *)stack)->end(),
                     {pc, _Unwind_GetCFA(context), _Unwind_GetGR(context, RBX)});
    return _URC_NO_REASON;
}

void on_step(int, siginfo_t *, void *context)
{
    const uintptr_t pc = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    const bool in_probe = is_in_probe(pc);
    if (in_probe && ++stub_steps == throw_at)
        throw stub_steps;
    if (throw_at || (*module_of(pc) && !in_probe))
        return;
    Stack stack;
    _Unwind_Backtrace(add_frame, &stack);
    stack.push_back(in_probe);
    stacks.push_back(stack);
}

void set_trap_flag(long flag)
{
    __builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~TRAP_FLAG) | flag);
}

void handle_steps()
{
    struct sigaction action = {};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGTRAP, &action, nullptr);
}

Stack callers(const Stack &stack)
{
    return stack.size() > FRAME_WORDS ? Stack(stack.begin() + FRAME_WORDS, stack.end() - 1)
                                      : Stack();
}

Stack with_place(const Stack &stack)
{
    Stack whole = callers(stack);
    whole.insert(whole.end(), {stack[0], stack.size() > 1 ? stack[1] : 0});
    return whole;
}
} // namespace

// In a probe, the whole stack must be one that the plain run had. Elsewhere the callers must be,
// since a trampoline has an address of its own.
extern "C" int compare_steps(long (*run)(), void (*apply)())
{
    static std::set<Stack> plain;
    static long results[2], wrong;
    static volatile int round;
    handle_steps();
    run(); // binds the PLT
    for (round = 0; round < 2; round = round + 1) {
        if (round)
            apply();
        stacks.clear();
        set_trap_flag(TRAP_FLAG);
        results[round] = run();
        set_trap_flag(0);
        for (const Stack &stack : stacks)
            if (!round)
                plain.insert({callers(stack), with_place(stack)});
            else
                wrong += !plain.count(stack.back() ? with_place(stack) : callers(stack));
    }
    printf("same %d wrong %ld stub_steps %ld\n", results[0] == results[1], wrong, stub_steps);
    return 0;
}

extern "C" int throw_from_each_step(long (*run)(long), void (*apply)())
{
    apply();
    handle_steps();
    long caught = 0;
    for (throw_at = 1; throw_at == caught + 1; throw_at++) {
        run(1); // The probes drop the call that the last exception left open, which takes steps.
        stub_steps = 0;
        try {
            set_trap_flag(TRAP_FLAG);
            run(1);
            set_trap_flag(0);
        } catch (long) {
            caught++;
        }
    }
    printf("caught %ld stub_steps %ld\n", caught, stub_steps);
    return 0;
}
