/* Each function reaches a lock of its own in another way. With an argument, main runs them all. */
#include <pthread.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))
#define LOCKER(name)                                         \
    pthread_mutex_t name##_lock = PTHREAD_MUTEX_INITIALIZER; \
    KEPT void name(void)                                     \
    {                                                        \
        pthread_mutex_lock(&name##_lock);                    \
        pthread_mutex_unlock(&name##_lock);                  \
    }

volatile int effect;

LOCKER(common)
LOCKER(rare)
LOCKER(last)
LOCKER(hooked)
LOCKER(spare)
LOCKER(once)
LOCKER(threaded)
LOCKER(unused)
LOCKER(case0)
LOCKER(case1)
LOCKER(case2)
LOCKER(case3)
LOCKER(case4)
LOCKER(case5)
LOCKER(labelled)

KEPT __attribute__((cold)) void recover(void)
{
    rare();
    effect++;
}

KEPT void request(int fails)
{
    common();
    if (fails)
        recover();
    effect++;
}

KEPT void tail(void)
{
    effect++;
    last();
}

void (*volatile hooks[])(void) = {hooked, spare};

KEPT void through_pointer(void)
{
    hooks[0]();
    effect++;
}

KEPT void choose(int count)
{
    for (int i = 0; i < count; i++) {
        // clang-format off
        switch (i + effect % 2) {
        case 0: case0(); effect += 2; break;
        case 1: case1(); effect += 4; break;
        case 2: case2(); effect -= 2; break;
        case 3: case3(); effect *= 2; break;
        case 4: case4(); effect <<= 2; break;
        case 5: case5(); effect ^= 2; break;
        }
        // clang-format on
    }
}

KEPT void computed_goto(int which)
{
    static void *volatile labels[] = {&&locks, &&ends};
    goto *labels[which];
locks:
    labelled();
ends:
    effect++;
}

KEPT void calls_back(void)
{
    static pthread_once_t control = PTHREAD_ONCE_INIT;
    pthread_once(&control, once);
}

KEPT void *routine(void *argument)
{
    threaded();
    return argument;
}

KEPT void starts(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    request(argc > 2);
    through_pointer();
    starts();
    if (argc > 1) {
        tail();
        choose(atoi(argv[1]));
        computed_goto(argc - 2);
        calls_back();
    }
    return 0;
}
