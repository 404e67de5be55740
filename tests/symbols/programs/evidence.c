// build: gcc -O2 -pthread -fno-toplevel-reorder $SRC -o $OUT
/* Functions that hold each kind of evidence for a name, and some that only seem to. */
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline, used))
#define INLINED static inline __attribute__((always_inline))
#define CHECK(condition) ((condition) ? (void)0 : complain(__FILE__, __LINE__, __func__))
#define REQUIRE(condition) ((condition) ? (void)0 : refuse(#condition, __FILE__, __LINE__))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
volatile int fine = 1, other = 1, third = 1, done;

/* A recorded call, which is no tail call. */
INLINED void work(int mark)
{
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    done = mark;
}

APART void complain(const char *file, int line, const char *function)
{
    printf("%s %d %s\n", file, line, function);
}

APART void refuse(const char *text, const char *file, int line)
{
    printf("%s, %s, %d\n", text, file, line);
}

#line 1 "src/parser.c"
APART void parse_header(void)
{
    CHECK(fine);
    work(1);
}

APART void between_two_of_a_file(void)
{
    done = getppid();
    work(2);
}

APART void parse_body(void)
{
    assert(fine);
    work(3);
}

APART void between_two_files(void)
{
    if (!fine)
        puts("out of memory writing\n the response\r\n");
    work(4);
}

APART void calls_only_the_nameless(void)
{
    between_two_of_a_file();
    done = 0;
}

#line 1 "src/store.c"
INLINED void inlined_once(void)
{
    CHECK(fine);
}

APART void has_one_inlined(void)
{
    if (fine && other && third)
        inlined_once();
    work(5);
}

INLINED void inlined_twice(void)
{
    CHECK(other);
}

APART void first_of_two(void)
{
    inlined_twice();
    work(6);
}

APART void second_of_two(void)
{
    inlined_twice();
    work(7);
}

APART void store_item(void)
{
    CHECK(third);
    work(8);
}

APART void asserts_a_variable(void)
{
    REQUIRE(fine);
    work(9);
}

APART void asserts_another(void)
{
    REQUIRE(other);
    work(10);
}

APART void asserts_more(void)
{
    REQUIRE(third);
    REQUIRE(third < 2);
    REQUIRE(other != 7);
    work(11);
}

#define HANDLER(name, mark) \
    APART void name(void)   \
    {                       \
        work(mark);         \
    }
HANDLER(get, 12)
HANDLER(set, 13)
HANDLER(quit, 14)
HANDLER(left, 15)
HANDLER(right, 16)
HANDLER(up, 17)
HANDLER(down, 18)

const struct {
    const char *name;
    int arity;
    void (*run)(void);
} commands[] = {{"get", 1, get}, {"set", 2, set}, {"quit", 0, quit}, {"exit", 0, quit}};

const struct {
    void (*run)(void);
    const char *name;
} moves[] = {{left, "left"}, {right, "right"}, {up, "up"}, {down, "down"}};

APART void *named_routine(void *name)
{
    pthread_setname_np(pthread_self(), name);
    work(19);
    return NULL;
}

APART void *plain_routine(void *unused)
{
    work(20);
    return unused;
}

int main(int argc, char **argv)
{
    parse_header();
    between_two_of_a_file();
    parse_body();
    between_two_files();
    store_item();
    for (int i = 0; i < 3 + argc; i++) {
        if (strcmp(commands[i].name, argv[0]) != 0)
            commands[i].run();
        if (strcmp(moves[i].name, argv[0]) == 0)
            moves[i].run();
    }
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, named_routine, "flusher-1");
    pthread_create(&threads[1], NULL, named_routine, "flusher-2");
    pthread_create(&threads[2], NULL, plain_routine, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
