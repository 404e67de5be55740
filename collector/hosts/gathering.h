/* One run of `heddle gather`: what it was asked for, its sessions, and how it waits for them. */
#pragma once

#include "collector/hosts/session.h"

typedef struct {
    GPtrArray *named; /* HostAddress; empty if any hosts will do */
    unsigned wanted;  /* how many hosts */
    unsigned fanout;  /* how many may be connecting at once */
    double wait_s, duration_s;
    const char *folder;
    bool keeps_copies;
    SessionSettings settings;
} GatherOptions;

typedef struct {
    const GatherOptions *options;
    GPtrArray *sessions;
    bool is_interrupted; /* by a signal that has not been acted on */
    int64_t next_signal_us;
    guint signal_source;
} Gathering;

/* Takes over SIGINT, SIGTERM and SIGHUP. Call it before any thread starts. */
void gathering_init(Gathering *gathering, const GatherOptions *options);
void gathering_clear(Gathering *gathering);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gathering, gathering_clear)

/* Points `session` at each element of a GPtrArray. */
#define FOR_EACH_SESSION(session, array)                                             \
    for (Session **session##_at = (Session **)(array)->pdata, *(session) = NULL;     \
         session##_at && session##_at < (Session **)(array)->pdata + (array)->len && \
         ((session) = *session##_at);                                                \
         session##_at++)

unsigned gathering_count(const Gathering *gathering, SessionState state);

/* Sleeps until anything happens, or until that monotonic time. */
void gathering_sleep(int64_t until_us);

/* Waits until each request has its answer or its session is lost. False if a signal came. */
bool gathering_await_answers(const Gathering *gathering);

/* Gives back every host and place in line, and waits until that is done or another signal comes. */
void gathering_leave(Gathering *gathering);
