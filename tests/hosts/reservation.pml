/* The reservation of collector/hosts/protocol.h. test_model.py checks it with spin.
 *
 * A daemon answers one request at a time, so a request with its answer is one step of the client.
 * A client asks its hosts at once, so they are taken in every order. Time is left out: the lease
 * of a broken link runs out at any later moment, whether or not the client has noticed.
 *
 * Exclusion   No two clients hold a host, and a trace is stopped only by the client that began it.
 * Order       Nobody who greets a host after a client has queued there is granted it first. So
 *             each other client can get ahead of that one at most once, and none starves.
 * Completion  Under weak fairness, every client that is not killed finishes, and all hosts are
 *             then free.
 *
 * Define CLIENTS, HOSTS (at most 3), FAILURES (in all), CANDIDATES(c) as a mask of hosts, and
 * WANTED(c), which is below their number for `--hosts N`. Each WITHOUT_ macro leaves out a part of
 * the protocol, to show that the checks notice. */

#define NOBODY 255
#define BIT(n) (1 << (n))
#define HAS(mask, n) (((mask) >> (n)) & 1)
#define COUNT(mask) (HAS(mask, 0) + HAS(mask, 1) + HAS(mask, 2))
#define AT(c, h) ((c) * HOSTS + (h))

/* The daemons. */
byte holder[HOSTS] = NOBODY;
byte recorder[HOSTS] = NOBODY;
byte last_ticket[HOSTS];
byte place[CLIENTS * HOSTS]; /* a client's ticket, or 0 if it is not in line */
byte known[CLIENTS];         /* the hosts whose daemons have a connection from it */

/* The network. */
byte broken[CLIENTS]; /* of those connections */
byte failures;

/* Only for the checks. */
byte granted[CLIENTS];          /* the hosts that it was told it holds */
byte earlier[CLIENTS * HOSTS];  /* the clients that were in line when it greeted that host */
byte killed, finished;          /* masks of clients */

hidden byte i, j, is_refused;

inline leave_line(c, h) {
    place[AT(c, h)] = 0;
    for (j : 0 .. CLIENTS - 1) { earlier[AT(j, h)] = earlier[AT(j, h)] & ~BIT(c) }
}

inline release(c, h) {
    if
    :: holder[h] == c -> holder[h] = NOBODY; recorder[h] = NOBODY
    :: else
    fi
}

inline drop(c, h) {
    release(c, h);
    leave_line(c, h);
    known[c] = known[c] & ~BIT(h);
    broken[c] = broken[c] & ~BIT(h)
}

/* Ties go to the lower id. */
inline find_refusal(c, h) {
    is_refused = holder[h] != NOBODY;
#ifndef WITHOUT_LINE
    for (i : 0 .. CLIENTS - 1) {
        is_refused = is_refused || (place[AT(i, h)] &&
            place[AT(i, h)] * CLIENTS + i < place[AT(c, h)] * CLIENTS + c)
    }
#endif
}

mtype = {HELLO, QUEUE, RESERVE, LEAVE, START, STOP};
mtype = {CONNECTING, QUEUEING, RESERVING, GIVING_BACK, NARROWING, STARTING, STOPPING, LEAVING};

inline answer() {
    is_refused = false;
    if
    :: request == HELLO ->
        known[me] = known[me] | BIT(h);
        connected = connected | BIT(h);
        if
        :: !ticket ->
            highest = (last_ticket[h] > highest -> last_ticket[h] : highest);
            for (i : 0 .. CLIENTS - 1) {
                earlier[AT(me, h)] = earlier[AT(me, h)] | (place[AT(i, h)] -> BIT(i) : 0)
            }
        :: else
        fi
    :: request == QUEUE ->
        release(me, h);
        place[AT(me, h)] = ticket;
        last_ticket[h] = (ticket > last_ticket[h] -> ticket : last_ticket[h]);
        find_refusal(me, h)
    :: request == RESERVE ->
        find_refusal(me, h);
        if
        :: !is_refused ->
            for (i : 0 .. CLIENTS - 1) { assert(!HAS(granted[i] & known[i], h)) }
#ifndef WITHOUT_LINE
            assert(earlier[AT(me, h)] == 0);
#endif
            holder[h] = me
        :: else
        fi
    :: request == LEAVE -> release(me, h); leave_line(me, h)
    :: request == START -> assert(holder[h] == me && recorder[h] == NOBODY); recorder[h] = me
    :: request == STOP -> assert(recorder[h] == me); recorder[h] = NOBODY
    fi;
    if
    :: request == RESERVE && !is_refused -> granted[me] = granted[me] | BIT(h)
    :: request == QUEUE || request == LEAVE -> granted[me] = granted[me] & ~BIT(h)
    :: else
    fi;
    agreed = agreed | (is_refused -> 0 : BIT(h))
}

#ifdef WITHOUT_HANGING_UP
#define IS_HEARD (!HAS(broken[me], h))
#else
#define IS_HEARD (HAS(known[me] & ~broken[me], h))
#endif

/* A second connection to a daemon that still has the first could only wait behind it, and is
 * taken to fail. */
inline ask() {
    if
    :: (request == HELLO -> !HAS(known[me], h) : IS_HEARD) -> answer()
    :: else -> connected = connected & ~BIT(h); granted[me] = granted[me] & ~BIT(h)
    fi
}

inline begin(next_round, next_request, hosts) {
    pending = hosts; round = next_round; request = next_request; agreed = 0
}

/* collector/hosts/reserve.c and collect.c. `agreed` has the hosts that did not refuse. */
inline end_round() {
    if
    :: round == CONNECTING ->
        if
        :: COUNT(connected) < WANTED(me) -> begin(GIVING_BACK, LEAVE, connected)
        :: else ->
            ticket = (ticket -> ticket : highest + 1);
            highest = 0;
            begin(QUEUEING, QUEUE, connected)
        fi
    :: round == QUEUEING && COUNT(agreed) >= WANTED(me) ->
        do
        :: COUNT(agreed) > WANTED(me) -> agreed = agreed & (agreed - 1)
        :: else -> break
        od;
        begin(RESERVING, RESERVE, agreed)
    :: round == RESERVING && COUNT(agreed) < WANTED(me) -> begin(GIVING_BACK, QUEUE, connected)
    :: round == RESERVING && COUNT(agreed) == WANTED(me) ->
        begin(NARROWING, LEAVE, connected & ~agreed)
    :: round == NARROWING -> begin(STARTING, START, granted[me])
    :: round == STARTING -> begin(STOPPING, STOP, granted[me])
    :: round == STOPPING -> begin(LEAVING, LEAVE, granted[me])
    :: round == LEAVING -> finished = finished | BIT(me); ticket = 0; connected = 0; agreed = 0
    :: else -> begin(CONNECTING, HELLO, CANDIDATES(me) & ~connected)
    fi
}

inline step(host) {
    h = host;
    pending = pending & ~BIT(h);
    ask();
    do
    :: !pending && !HAS(finished, me) -> end_round()
    :: else -> break
    od;
    h = 0
}

/* A gather with --wait. Clearing what is no longer used keeps the states few. */
active [CLIENTS] proctype client() {
    byte me = _pid, h, ticket, highest, connected, agreed, pending = CANDIDATES(_pid);
    mtype round = CONNECTING, request = HELLO;
    do
    :: d_step { HAS(pending, 0) -> step(0) }
    :: d_step { HAS(pending, 1) -> step(1) }
    :: d_step { HAS(pending, 2) -> step(2) }
    :: d_step { /* It is killed with its machine, so no connection is closed. */
        pending && failures < FAILURES -> failures++;
        killed = killed | BIT(me);
        broken[me] = known[me];
        ticket = 0; highest = 0; connected = 0;
        begin(LEAVING, LEAVE, 0)
    }
    od
}

active proctype faults() {
    byte c, h;
    do
    :: atomic {
        failures < FAILURES -> failures++;
        select (c : 0 .. CLIENTS - 1);
        select (h : 0 .. HOSTS - 1);
        if
        :: d_step { broken[c] = broken[c] | (known[c] & BIT(h)) } /* A link is cut. */
        :: d_step { /* A daemon is killed, and started again. */
            for (i : 0 .. CLIENTS - 1) { drop(i, h) }
            last_ticket[h] = 0
        }
        :: skip /* Fairness must not force a failure to happen. */
        fi;
        c = 0; h = 0
    }
    od
}

#ifndef WITHOUT_LEASE
#define EXPIRE(c, h) :: d_step { c < CLIENTS && HAS(broken[c % CLIENTS], h) -> drop(c, h) }
active proctype leases() {
    do
    EXPIRE(0, 0) EXPIRE(0, 1) EXPIRE(0, 2)
    EXPIRE(1, 0) EXPIRE(1, 1) EXPIRE(1, 2)
    EXPIRE(2, 0) EXPIRE(2, 1) EXPIRE(2, 2)
    od
}
#endif

#define IS_FREE(h) (holder[(h) % HOSTS] == NOBODY)
ltl completion {
    <> [] ((finished | killed) == BIT(CLIENTS) - 1 && IS_FREE(0) && IS_FREE(1) && IS_FREE(2))
}
