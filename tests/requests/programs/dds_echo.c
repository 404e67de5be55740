/* usage: dds_echo ping|pong COUNT
 * Two of these bounce COUNT samples over Cyclone DDS. Each prints how often it did what. */
#include "echo.h"

#include <dds/dds.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static dds_entity_t writer;
static sem_t arrived;
static int writes, listened;
static bool is_pong;

static void write_number(int number)
{
    writes++;
    if (dds_write(writer, &(Echo){number}) != DDS_RETCODE_OK)
        abort();
}

__attribute__((noinline)) void on_sample(dds_entity_t reader, void *unused)
{
    (void)unused;
    Echo echo;
    void *samples[] = {&echo};
    dds_sample_info_t info;
    listened++;
    while (dds_take(reader, samples, &info, 1, 1) > 0) {
        if (info.valid_data && is_pong)
            write_number(echo.number);
        if (info.valid_data)
            sem_post(&arrived);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    is_pong = strcmp(argv[1], "pong") == 0;
    sem_init(&arrived, 0, 0);
    const dds_entity_t participant = dds_create_participant(DDS_DOMAIN_DEFAULT, NULL, NULL);
    /* A sample that is written before the peer is discovered still reaches it. */
    dds_qos_t *qos = dds_create_qos();
    dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_INFINITY);
    dds_qset_durability(qos, DDS_DURABILITY_TRANSIENT_LOCAL);
    const dds_entity_t topics[] = {dds_create_topic(participant, &Echo_desc, "ping", qos, NULL),
                                   dds_create_topic(participant, &Echo_desc, "pong", qos, NULL)};
    writer = dds_create_writer(participant, topics[is_pong], qos, NULL);
    dds_listener_t *listener = dds_create_listener(NULL);
    dds_lset_data_available(listener, on_sample);
    if (writer < 0 || dds_create_reader(participant, topics[!is_pong], qos, listener) < 0)
        return 1;

    for (long number = strtol(argv[2], NULL, 10); number > 0; number--) {
        if (!is_pong)
            write_number((int)number);
        sem_wait(&arrived);
    }
    dds_delete(participant);
    printf("dds_write %d\non_sample %d\n", writes, listened);
    return 0;
}
