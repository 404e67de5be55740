// Waits on a std::condition_variable_any, which takes a mutex of its own.
// build: g++ -O0 -pthread $SRC -o $OUT
#include <condition_variable>

static void rest()
{
    std::mutex mutex;
    std::unique_lock<std::mutex> held(mutex);
    std::condition_variable_any().wait_for(held, std::chrono::milliseconds(1));
}

int main()
{
    rest();
}
