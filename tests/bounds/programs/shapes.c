// build: gcc -O1 -fstack-protector-strong -pthread $SRC -o $OUT
/* Functions whose bounds can be read from their source. */
#include "subject.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
volatile unsigned sink;

struct Node {
    struct Node *next;
};

SUBJECT void once(void)
{
    LOCK();
}

SUBJECT void either(int which)
{
    if (which) {
        once();
        sink++;
    } else {
        LOCK();
        LOCK();
    }
}

SUBJECT void row(int length)
{
    for (int i = 0; i < length; i++)
        once();
}

SUBJECT void table(int rows, int length)
{
    for (int i = 0; i < rows; i++)
        row(length);
    once();
}

SUBJECT void fixed_table(void)
{
    table(3, 4);
}

SUBJECT void span(int low, int high)
{
    for (int i = low; i < high; i++)
        once();
}

SUBJECT void inclusive(unsigned last)
{
    for (unsigned i = 0; i <= last; i++)
        once();
}

SUBJECT void walk(const struct Node *node)
{
    for (; node; node = node->next)
        row(2);
    once();
}

SUBJECT void row_of_unknown_length(void)
{
    row((int)sink);
}

SUBJECT void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    once();
}

SUBJECT void call_back(void (*callback)(void))
{
    callback();
    once();
}

#define FOUR_TIMES(call) (call, call, call, call)

SUBJECT void call_back_often(void (*callback)(void))
{
    FOUR_TIMES(FOUR_TIMES(callback()));
    FOUR_TIMES(callback());
}

SUBJECT void guarded(void)
{
    char text[16] = "";
    sink = (unsigned)write(1, text, 0);
}

SUBJECT void copy_and_compare(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
    sink = (unsigned)strcmp(to, from);
}

SUBJECT void greet(void)
{
    puts("hello");
}

static void *report(void *unused)
{
    return write(1, "", 0) < 0 ? NULL : unused;
}

SUBJECT void start(long count)
{
    static pthread_t thread;
    for (long i = 0; i < count; i++) {
        pthread_create(&thread, NULL, report, NULL);
        report(NULL);
        report(NULL);
    }
}

/* Each round has a multiplication, a load, a subtraction and a branch. */
__asm__(".text\n.globl filter\n.type filter, @function\nfilter:\n.cfi_startproc\n"
        "test %edi, %edi\njle 2f\n1: imul %eax, %eax\nmov (%rsi), %edx\nsub $1, %edi\njne 1b\n"
        "2: ret\n.cfi_endproc\n.size filter, . - filter");

int main(void)
{
    return 0;
}
