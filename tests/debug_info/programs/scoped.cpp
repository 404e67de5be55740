// build: g++ -O2 -g -pthread $SRC -o $OUT
// Inlined functions in every kind of scope. GCC gives most of them no linkage name.
#include <map>
#include <mutex>

#define INLINED __attribute__((always_inline))

static std::mutex lock;
static std::map<int, int> counts;

namespace shop
{
namespace
{
struct Till {
    INLINED void ring(int item);
};

inline void Till::ring(int item)
{
    std::lock_guard<std::mutex> held(lock);
    counts[item]++;
}
} // namespace

template <typename Action> INLINED inline void twice(Action action)
{
    action(1);
    action(2);
}

struct Clerk {
    INLINED void serve(int item)
    {
        Till().ring(item);
    }
};

__attribute__((noinline)) void open(int first)
{
    twice([first](int item) INLINED { Clerk().serve(first + item); });
}
} // namespace shop

int main(int argc, char **)
{
    shop::open(argc);
    return 0;
}
