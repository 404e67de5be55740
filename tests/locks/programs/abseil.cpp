// build: g++ -O2 -g -pthread $SRC -o $OUT -labsl_synchronization -labsl_time
// Uses Abseil's Mutex in the way that its argument names. Each wait lasts HOLD or more.
#include <absl/synchronization/mutex.h>
#include <absl/time/clock.h>

#include <atomic>
#include <fstream>
#include <linux/futex.h>
#include <string>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

#define APART __attribute__((noipa))

const absl::Duration HOLD = absl::Milliseconds(50);
absl::Mutex table_mutex, other_mutex;
absl::CondVar filled;
bool is_full;
std::atomic<pid_t> waiter;

// The recorder's own waits are on shared futexes.
bool is_waiter_asleep()
{
    unsigned long call = 0, address = 0, operation = 0;
    std::ifstream("/proc/self/task/" + std::to_string(waiter) + "/syscall") >> call >> std::hex >>
        address >> operation;
    return call == SYS_futex && operation & FUTEX_PRIVATE_FLAG;
}

APART void hold_a_while()
{
    while (!is_waiter_asleep())
        absl::SleepFor(absl::Milliseconds(1));
    absl::SleepFor(HOLD);
}

APART void write_table()
{
    absl::MutexLock lock(&table_mutex);
}

APART void read_table()
{
    absl::ReaderMutexLock lock(&table_mutex);
}

// A second reader gets in at once, a try to write fails, and a writer waits.
void readers()
{
    table_mutex.ReaderLock();
    std::thread([] {
        read_table();
        if (table_mutex.TryLock())
            abort();
        if (table_mutex.ReaderTryLock())
            table_mutex.ReaderUnlock();
    }).join();
    std::thread writer([] {
        waiter = gettid();
        write_table();
    });
    hold_a_while();
    table_mutex.ReaderUnlock();
    writer.join();
}

APART void consume(const std::string &way)
{
    const absl::Condition full(&is_full);
    waiter = gettid();
    way == "when" ? table_mutex.LockWhen(full) : table_mutex.Lock();
    while (!is_full)
        way == "await" ? table_mutex.Await(full) : filled.Wait(&table_mutex);
    table_mutex.Unlock();
}

// A second reader gets in at once, and does not end the first one's hold.
APART void read_when_full()
{
    waiter = gettid();
    table_mutex.ReaderLockWhen(absl::Condition(&is_full));
    std::thread(read_table).join();
    absl::SleepFor(HOLD);
    table_mutex.ReaderUnlock();
}

APART void produce()
{
    hold_a_while();
    absl::MutexLock lock(&table_mutex);
    is_full = true;
    filled.Signal();
}

int main(int, char **argv)
{
    const std::string way = argv[1];
    if (way == "readers") {
        readers();
        return 0;
    }
    std::thread consumer([&] { way == "read-when" ? read_when_full() : consume(way); });
    produce();
    consumer.join();
}
