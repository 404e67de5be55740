// Two functions that are local to this file, each inlined and also kept out of line.
static volatile long sink;

template <class T> static inline void put(T value)
{
    sink = value;
}

void (*volatile kept)(unsigned long) = put<unsigned long>;

int main(int count, char **)
{
    auto twice = [](int value) __attribute__((used, always_inline))
    {
        sink = 2 * value;
    };
    put<unsigned long>(count);
    twice(count);
}
