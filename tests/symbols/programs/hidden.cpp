// Locks from virtual functions, by tail calls and in cold code. With LIBRARY it is the library that
// has the base classes. Every function is kept apart, so that the source tells each stack.
#include <cstdio>
#include <cstring>
#include <pthread.h>

#define APART __attribute__((noipa))
#define LOCKS                     \
    pthread_mutex_lock(&mutex);   \
    pthread_mutex_unlock(&mutex); \
    done++

extern pthread_mutex_t mutex;
extern int done;

struct Object {
    virtual ~Object();
};

struct Service : Object {
    virtual void start();
    virtual void serve() = 0;
};

struct Listener {
    virtual void notify();
    long events = 0;
};

struct Shared {
    virtual void share();
    long users = 0;
};

void release();
extern "C" void chosen();

#ifdef LIBRARY
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
int done;

Object::~Object()
{
}
void Service::start()
{
    done += 2;
}
void Listener::notify()
{
    done += 3;
}
void Shared::share()
{
    done += 4;
}
void release()
{
    pthread_mutex_unlock(&mutex);
}

static void choice()
{
    LOCKS;
}
extern "C" void (*choose())()
{
    return choice;
}
extern "C" void chosen() __attribute__((ifunc("choose")));
#else
namespace app
{
template <typename T> struct Worker : Service, Listener, virtual Shared {
    ~Worker() override
    {
        LOCKS;
    }
    APART void start() override
    {
        LOCKS;
    }
    APART void serve() override
    {
        LOCKS;
    }
    APART void notify() override
    {
        LOCKS;
    }
    APART void share() override
    {
        LOCKS;
    }
};

struct Task {
    APART virtual void inherited()
    {
        LOCKS;
    }
    APART virtual void overridden()
    {
        LOCKS;
    }
};

struct Job : Task {
    APART void overridden() override
    {
        LOCKS;
    }
};
} // namespace app

// One function in the tables of unrelated classes, as a linker leaves it that merges identical
// code.
struct Left {
    virtual void twin();
};
struct Right {
    virtual void key();
    virtual void twin();
};
APART void Left::twin()
{
    LOCKS;
}
void Right::key()
{
}
asm(".globl _ZN5Right4twinEv; .set _ZN5Right4twinEv, _ZN4Left4twinEv");

APART static void acquire()
{
    pthread_mutex_lock(&mutex);
}
APART static void inner()
{
    LOCKS;
}
APART static void outer()
{
    inner();
}
APART static void pointed_to()
{
    inner();
}
void (*volatile pointer)() = pointed_to;

APART __attribute__((cold)) static void complain()
{
    LOCKS;
}
APART static void split(bool rare)
{
    LOCKS;
    if (rare) {
        complain();
        done *= 3;
    }
    LOCKS;
}

template <typename T> APART static T *hide(T *object)
{
    return object;
}

int main()
{
    auto *worker = new app::Worker<app::Job>;
    hide<Service>(worker)->start();
    hide<Service>(worker)->serve();
    hide<Listener>(worker)->notify();
    hide<Shared>(worker)->share();
    hide<Service>(worker)->~Service();
    hide<app::Task>(new app::Job)->inherited();
    hide<app::Task>(new app::Job)->overridden();
    hide(new app::Task)->overridden();
    hide(new Left)->twin();
    hide(new Right);
    acquire();
    release();
    outer();
    pointer();
    chosen();
    split(true);
    std::puts("hidden ok");
}
#endif
