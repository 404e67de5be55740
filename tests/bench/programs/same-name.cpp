// build: g++ -O2 -fno-devirtualize $SRC -o $OUT
// usage: same-name REQUESTS
// Each request runs one Handler and twenty Tasks, whose methods have the same name. Prints the
// nanoseconds that a request took.
#include <chrono>
#include <cstdio>
#include <cstdlib>

static volatile long work;

struct Handler {
    virtual void run() = 0;
};

struct Greeter : Handler {
    void run() override
    {
        work = work + 1;
    }
};

struct Task {
    virtual void run()
    {
        work = work + 2;
    }
};

int main(int, char **argv)
{
    Handler *volatile handler = new Greeter;
    Task *volatile task = new Task;
    long requests = atol(argv[1]);
    auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < requests; i++) {
        handler->run();
        for (int j = 0; j < 20; j++)
            task->run();
    }
    std::chrono::duration<double, std::nano> spent = std::chrono::steady_clock::now() - start;
    printf("%f\n", spent.count() / requests);
}
