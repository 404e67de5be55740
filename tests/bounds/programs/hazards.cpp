// Functions that take more locks or instructions than a careless analysis would say.
#include "subject.h"

#include <alloca.h>
#include <setjmp.h>

namespace BUILD
{

int shared_limit, *kept_address;
char buffer[256];
jmp_buf again;

struct Pair {
    int before, counter;
};

SUBJECT void set_back(int *counter)
{
    if (noise++ % 4)
        --*counter;
}

SUBJECT void set_kept_back()
{
    set_back(kept_address);
}

SUBJECT void set_neighbour_back(int *member, int distance)
{
    set_back(member + distance);
}

SUBJECT void up_to(unsigned char count)
{
    for (unsigned char i = 0; i != count; i++)
        LOCK();
}

SUBJECT void between(int low, int high)
{
    for (int i = low; i < high; i++)
        LOCK();
}

SUBJECT void perhaps_throw()
{
    if (noise++ % 3)
        throw 1;
}

SUBJECT void hazard_escaped(int a, int b)
{
    for (int i = 0; i < a; i++) {
        LOCK();
        set_back(&i);
    }
}

SUBJECT void hazard_escaped_earlier(int a, int b)
{
    int i;
    kept_address = &i;
    for (i = 0; i < a; i++) {
        LOCK();
        set_kept_back();
    }
}

SUBJECT void hazard_escaped_later(int a, int b)
{
    kept_address = &shared_limit;
    for (int i = 0; i < a; i++) {
        LOCK();
        set_kept_back();
        kept_address = &i;
    }
}

SUBJECT void hazard_neighbour(int a, int b)
{
    Pair pair;
    for (pair.counter = 0; pair.counter < a; pair.counter++) {
        LOCK();
        set_neighbour_back(&pair.before, 1);
    }
}

SUBJECT void hazard_indexed_store(int a, int b)
{
    int counters[2];
    for (counters[0] = 0; counters[0] < a; counters[0]++) {
        LOCK();
        counters[noise++ & 1] = counters[0] - 1;
    }
}

// Unoptimised, only DWARF tells the counter from a part of the buffer.
SUBJECT void hazard_beside_a_buffer(int a, int b)
{
    int cells[4] = {};
    for (int i = 0; i < a; i++) {
        LOCK();
        cells[i & 3] = b;
        set_back(cells);
    }
}

SUBJECT void hazard_escaped_limit(int a, int b)
{
    a = -a;
    for (int i = 0; i + a < 0; i++) {
        LOCK();
        if (i < 5)
            set_back(&a);
    }
}

SUBJECT void hazard_partial_store(int a, int b)
{
    union {
        int whole;
        char bytes[4];
    } limit = {a};
    limit.bytes[1] = 1;
    for (int i = 0; i < limit.whole; i++)
        LOCK();
}

SUBJECT void hazard_alloca(int a, int b)
{
    int *counter = (int *)alloca(8 + (b & 8));
    for (*counter = 0; *counter < a; ++*counter) {
        LOCK();
        set_back(counter);
    }
}

SUBJECT void hazard_global_limit(int a, int b)
{
    shared_limit = -a;
    for (int i = 0; i < -shared_limit; i++) {
        LOCK();
        if (i < 5)
            set_back(&shared_limit);
    }
}

SUBJECT void hazard_rising_limit(int a, int b)
{
    for (int i = 0; i < a; i++) {
        LOCK();
        a += i < 9;
    }
}

SUBJECT void hazard_skipped_step(int a, int b)
{
    for (int i = 0; i < a;) {
        LOCK();
        if (noise++ & 1)
            i++;
    }
}

SUBJECT void hazard_skipped_test(int a, int b)
{
    for (int i = 0;; i++) {
        LOCK();
        if (i % 16 == 15 && i >= a)
            break;
    }
}

SUBJECT void hazard_narrow_wrap(int a, int b)
{
    for (unsigned char i = (unsigned char)a; i != (unsigned char)b; i += 3)
        LOCK();
}

SUBJECT void hazard_leap(int a, int b)
{
    for (unsigned char i = 0; i < (unsigned char)(250 + (a & 3)); i += 7)
        LOCK();
}

SUBJECT void hazard_wrapped_argument(int a, int b)
{
    up_to((unsigned char)(a - 1));
}

SUBJECT void hazard_negative_start(int a, int b)
{
    between(a - 20, b);
}

SUBJECT void hazard_negative_limit(int a, int b)
{
    for (int i = 0; i < -a; i++)
        LOCK();
}

SUBJECT void hazard_signed_wrap(int a, int b)
{
    for (int i = 0; i < (int)((unsigned)a * 0x7fffffffu + ((unsigned)a << 31)); i++)
        LOCK();
}

SUBJECT void hazard_unsigned_wrap(unsigned a, unsigned b)
{
    for (unsigned i = (a & 7) - 20; i != (b & 7); i++)
        LOCK();
}

SUBJECT void hazard_irreducible(int a, int b)
{
    int i = 0;
    if (b & 1)
        goto middle;
    for (; i < a; i++) {
        LOCK();
    middle:
        LOCK();
    }
}

SUBJECT void hazard_recursion(int a, int b)
{
    if (a > 0) {
        hazard_recursion(a / 2, b);
        hazard_recursion(a / 2, b);
    }
    LOCK();
}

SUBJECT void hazard_exception(int a, int b)
{
    for (int i = 0; i < a; i++) {
        try {
            perhaps_throw();
        } catch (int) {
            LOCK();
            i--;
        }
    }
}

SUBJECT void hazard_longjmp(int a, int b)
{
    volatile int left = a;
    setjmp(again);
    LOCK();
    if (left-- > 0)
        longjmp(again, 1);
}

SUBJECT void hazard_switch(int a, int b)
{
    for (int i = 0; i < a; i++) {
        switch (noise++ % 7) {
        case 0:
            LOCK();
            break;
        case 1:
            sink++;
        case 2:
            LOCK();
            LOCK();
            break;
        case 3:
            sink--;
            break;
        case 4:
            i -= 3;
        case 5:
            LOCK();
        }
    }
}

SUBJECT void hazard_pointer(int a, int b)
{
    void (*volatile callee)(int, int) = between;
    callee(0, a);
}

SUBJECT void steps_repeat(unsigned a, int b)
{
    char *at = buffer;
    unsigned long count = a & 255;
    __asm__ volatile("rep stosb" : "+D"(at), "+c"(count) : "a"(0) : "memory");
}

SUBJECT void steps_clear(int a, int b)
{
    volatile struct {
        long words[60];
    } zeros = {};
}

} // namespace BUILD
