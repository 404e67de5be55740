// Functions with the same code, of which the linker keeps one copy, and one with two names.
// build: g++ -O2 -fno-ipa-icf -fno-optimize-sibling-calls -ffunction-sections -fuse-ld=lld -Wl,--icf=all $SRC -o $OUT
#include <pthread.h>

#define LOCKS(which) (pthread_mutex_lock(which), pthread_mutex_unlock(which))
#define KEPT __attribute__((noipa))

static pthread_mutex_t locks[3];

struct Udp {
    KEPT static void read()
    {
        LOCKS(&locks[0]);
    }
};
struct Stream {
    KEPT static void read()
    {
        LOCKS(&locks[0]);
    }
};
struct Alone {
    KEPT Alone();
};
Alone::Alone()
{
    LOCKS(&locks[1]);
}

extern "C" KEPT void put()
{
    LOCKS(&locks[2]);
}
extern "C" KEPT void take()
{
    LOCKS(&locks[2]);
}

int main(int count, char **)
{
    if (count > 1) {
        Udp::read();
        put();
    }
    Stream::read();
    Alone();
    take();
}
