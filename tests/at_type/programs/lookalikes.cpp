// build: g++ -O2 -ffunction-sections -fuse-ld=lld -Wl,--icf=all $SRC -o $OUT
// Code that is a Job's only in appearance. The linker merges the two methods named same.
#include "shapes.h"

struct Job {
    virtual int same()
    {
        return 7;
    }
    virtual void own()
    {
        puts("Job::own");
    }
};

struct Chore {
    virtual int same()
    {
        return 7;
    }
};

int main()
{
    opaque(new Job)->own();
    return opaque(new Job)->same() - opaque(new Chore)->same();
}
