// Claims in its own ring to be another process, and asks about that one's code.
// build: gcc -O2 -g -pthread -D_GNU_SOURCE $SRC -o $OUT
#include "preload/layout.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Ring *own_ring(void)
{
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start, offset;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "memfd:heddle") && sscanf(line, "%lx-%*x %*s %lx", &start, &offset) == 2 &&
            offset == ring_offset(0))
            return (Ring *)start;
    exit(1);
}

static void publish(Ring *ring, Slot slot, const void *bytes)
{
    slot.time = ring->slots[0].time;
    ring->slots[ring->head % RING_SLOTS] = slot;
    memcpy(&ring->slots[ring->head % RING_SLOTS + 1], bytes, slot.value);
    ring->head += note_slots(slot.value);
}

// usage: impostor PID ADDRESS. Prints the kind of rule that it is told for that process's address.
int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    Ring *ring = own_ring();
    const ThreadNote *genuine = (void *)&ring->slots[1];
    const int pid = atoi(argv[1]);
    const ThreadNote claim = {.token = 7,
                              .process = 7,
                              .parent = genuine->process,
                              .pid = pid,
                              .parent_pid = 1,
                              .tid = pid};
    const RuleQuestion question = {strtoull(argv[2], NULL, 0), 1, 1};
    publish(ring, (Slot){.kind = SLOT_THREAD, .value = sizeof claim}, &claim);
    publish(ring, (Slot){.kind = SLOT_ASK_RULE, .object = 99, .value = sizeof question}, &question);
    while (ring->answered != 99)
        sched_yield();
    puts(ring->answer.rule.kind == RULE_CUT ? "nothing" : "a rule");
    return 0;
}
