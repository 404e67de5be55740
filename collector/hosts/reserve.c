#include "collector/hosts/reserve.h"

#include "collector/hosts/browser.h"
#include "collector/os/say.h"
#include "common/fail.h"
#include "common/plural.h"

enum {
    ROUND_PAUSE_US = 100 * 1000,
    SEARCH_INTERVAL_US = 3 * G_USEC_PER_SEC,
    /* Even without --wait: two clients that begin together may each be refused for an instant. */
    MIN_ROUNDS = 3,
    MAX_RECONNECT_DOUBLINGS = 5,
};

typedef struct {
    Gathering *gathering;
    const GatherOptions *options;
    GPtrArray *sessions;
    Browser *browser; /* NULL if the hosts are named */
    unsigned searches;
    int64_t next_search_us;
    char *id;
    json_int_t ticket; /* 0 until it is taken */
    bool is_in_line;
    GHashTable *said; /* lines */
} Reserver;

static const char *refusal_of(const Session *session)
{
    return session_is_connected(session) ? message_text(session->answer, "refusal") : NULL;
}

static bool has_agreed(const Session *session)
{
    return session->state == SESSION_READY && session->answer && !refusal_of(session);
}

static unsigned count_sessions(const GPtrArray *sessions, bool (*matches)(const Session *))
{
    unsigned count = 0;
    FOR_EACH_SESSION(session, sessions)
        count += matches(session);
    return count;
}

/* A host that failed before is tried again, but is not counted on. */
static bool is_promising(const Session *session)
{
    return session->state == SESSION_CONNECTING
               ? !session->failure
               : session_is_connected(session) && !refusal_of(session);
}

static bool is_on_first_connection(const Session *session)
{
    return session->state == SESSION_CONNECTING && !session->failure;
}

static void add_discovered(Reserver *self)
{
    const GPtrArray *hosts = browser_hosts(self->browser);
    for (guint i = self->sessions->len; i < hosts->len; i++)
        g_ptr_array_add(self->sessions, session_new(((AdvertisedHost *)hosts->pdata[i])->address));
}

/* It looks for free hosts first. If those are too few, it looks for all, and with --wait does so
 * again and again. Returns whether one of the first two searches is under way. */
static bool search(Reserver *self, bool needs_more)
{
    const int64_t now_us = g_get_monotonic_time();
    if (!browser_is_searching(self->browser) && needs_more &&
        (self->searches < 2 || (self->options->wait_s > 0 && now_us >= self->next_search_us))) {
        browser_search(self->browser, self->searches++ ? SERVICE_ANY : SERVICE_FREE);
        self->next_search_us = now_us + SEARCH_INTERVAL_US;
    }
    return browser_is_searching(self->browser) && self->searches <= 2;
}

static bool is_due_to_reconnect(const Reserver *self, const Session *session)
{
    const int64_t pause_us = (int64_t)G_USEC_PER_SEC
                             << MIN(session->failed_connections, MAX_RECONNECT_DOUBLINGS);
    return session->state == SESSION_LOST && self->options->wait_s > 0 &&
           g_get_monotonic_time() - session->lost_us >= pause_us / 2;
}

/* Connects to no more hosts than it may need. Returns whether one has yet to be heard from for the
 * first time. */
static bool connect_hosts(Reserver *self)
{
    if (self->browser)
        add_discovered(self);
    unsigned promising = count_sessions(self->sessions, is_promising);
    unsigned connecting = gathering_count(self->gathering, SESSION_CONNECTING);
    bool has_untried = false;
    FOR_EACH_SESSION(session, self->sessions) {
        const bool is_new = session->state == SESSION_NEW;
        if (promising >= self->options->wanted || !(is_new || is_due_to_reconnect(self, session)))
            continue;
        if (connecting >= self->options->fanout) {
            has_untried |= is_new;
            continue;
        }
        session_connect(session, &self->options->settings);
        connecting += session->state == SESSION_CONNECTING;
        promising += is_promising(session);
    }
    const bool is_searching =
        self->browser && search(self, promising < self->options->wanted && !has_untried);
    return is_searching || has_untried ||
           count_sessions(self->sessions, is_on_first_connection) > 0;
}

/* Such a client would wait for itself. */
static bool drop_duplicates(Reserver *self, GError **error)
{
    g_autoptr(GHashTable) by_daemon = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_SESSION(session, self->sessions) {
        if (!session_is_connected(session))
            continue;
        const char *daemon = message_text(session->greeting, "daemon");
        const Session *first = g_hash_table_lookup(by_daemon, daemon);
        if (!first)
            g_hash_table_insert(by_daemon, (char *)daemon, session);
        else if (self->browser)
            session_abandon(session, "it is the same daemon as %s", first->label);
        else
            return fail(error, "%s and %s are the same daemon", first->label, session->label);
    }
    return true;
}

static json_int_t take_ticket(const Reserver *self)
{
    json_int_t last = 0;
    FOR_EACH_SESSION(session, self->sessions)
        if (session_is_connected(session))
            last = MAX(last, message_number(session->greeting, "last_ticket"));
    return MIN(last, MAX_TICKET - 1) + 1;
}

/* This also gives back whatever is held. Returns whether it is this client's turn at enough hosts.
 */
static bool queue_everywhere(Reserver *self)
{
    self->ticket = self->ticket ?: take_ticket(self);
    self->is_in_line = true;
    FOR_EACH_SESSION(session, self->sessions)
        session_ask(session, json_pack("{ss sI ss}", "command", "queue", "ticket", self->ticket,
                                       "id", self->id));
    return gathering_await_answers(self->gathering) &&
           count_sessions(self->sessions, has_agreed) >= self->options->wanted;
}

/* A client that cannot reach enough hosts must not keep others from those that it can. Its ticket
 * stays good. */
static void leave_lines(Reserver *self)
{
    if (!self->is_in_line)
        return;
    self->is_in_line = false;
    FOR_EACH_SESSION(session, self->sessions)
        session_ask(session, request_new("leave"));
    gathering_await_answers(self->gathering);
}

/* Hanging up on the others gives up the places in their lines. */
static void keep_only(Reserver *self, GPtrArray *chosen)
{
    for (guint i = self->sessions->len; i-- > 0;)
        if (!g_ptr_array_find(chosen, self->sessions->pdata[i], NULL))
            g_ptr_array_remove_index(self->sessions, i);
}

static bool try_to_reserve(Reserver *self)
{
    if (count_sessions(self->sessions, session_is_connected) < self->options->wanted) {
        leave_lines(self);
        return false;
    }
    if (!queue_everywhere(self))
        return false;
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    FOR_EACH_SESSION(session, self->sessions) {
        if (chosen->len < self->options->wanted && has_agreed(session)) {
            g_ptr_array_add(chosen, session);
            session_ask(session, request_new("reserve"));
        }
    }
    if (!gathering_await_answers(self->gathering))
        return false;
    if (count_sessions(chosen, has_agreed) < self->options->wanted) {
        queue_everywhere(self);
        return false;
    }
    keep_only(self, chosen);
    return true;
}

/* Takes the line. */
static void say_once(Reserver *self, char *line)
{
    if (g_hash_table_add(self->said, line))
        say("%s", line);
}

static void say_obstacles(Reserver *self, const char *prefix)
{
    FOR_EACH_SESSION(session, self->sessions) {
        const char *reason = session_is_connected(session) ? refusal_of(session) : session->failure;
        if (reason)
            say_once(self, g_strconcat(prefix, session->label, ": ", reason, NULL));
    }
}

static bool give_up(Reserver *self, GError **error)
{
    const unsigned wanted = self->options->wanted, seen = self->sessions->len;
    say_obstacles(self, "");
    if (seen < wanted)
        return fail(error, "found %u advertised host%s, but needed %u", seen, plural(seen), wanted);
    if (self->options->wait_s > 0)
        return fail(error, "could not reserve %u host%s within %g s", wanted, plural(wanted),
                    self->options->wait_s);
    return fail(error, "could not reserve %u host%s; --wait SECONDS keeps trying", wanted,
                plural(wanted));
}

static void pause_between_rounds(const Reserver *self)
{
    const int64_t until_us = g_get_monotonic_time() + ROUND_PAUSE_US;
    const unsigned connecting = gathering_count(self->gathering, SESSION_CONNECTING);
    say_progress("reserving %u host%s: connected to %u", self->options->wanted,
                 plural(self->options->wanted),
                 count_sessions(self->sessions, session_is_connected));
    while (!self->gathering->is_interrupted && g_get_monotonic_time() < until_us &&
           gathering_count(self->gathering, SESSION_CONNECTING) == connecting)
        gathering_sleep(until_us);
}

static bool try_until_deadline(Reserver *self, GError **error)
{
    const int64_t deadline_us =
        g_get_monotonic_time() + (int64_t)(self->options->wait_s * G_USEC_PER_SEC);
    for (unsigned full_rounds = 0; !self->gathering->is_interrupted; pause_between_rounds(self)) {
        const bool was_connecting = connect_hosts(self);
        if (!drop_duplicates(self, error))
            return false;
        if (try_to_reserve(self))
            return true;
        if (connect_hosts(self) || was_connecting || ++full_rounds < MIN_ROUNDS)
            continue;
        if (self->sessions->len == 0 && !browser_check(self->browser, error))
            return false;
        if (g_get_monotonic_time() >= deadline_us)
            return give_up(self, error);
        say_obstacles(self, "waiting for ");
        if (self->sessions->len < self->options->wanted)
            say_once(self, g_strdup_printf("waiting for more hosts than the %u advertised",
                                           self->sessions->len));
    }
    return fail(error, "interrupted before any host was recorded");
}

bool reserve_hosts(Gathering *gathering, GError **error)
{
    const GPtrArray *named = gathering->options->named;
    g_autoptr(Browser) browser = named->len ? NULL : browser_new();
    g_autoptr(GHashTable) said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *id = g_uuid_string_random();
    Reserver reserver = {.gathering = gathering,
                         .options = gathering->options,
                         .sessions = gathering->sessions,
                         .browser = browser,
                         .id = id,
                         .said = said};
    for (guint i = 0; i < named->len; i++)
        g_ptr_array_add(gathering->sessions, session_new(named->pdata[i]));
    if (try_until_deadline(&reserver, error))
        return true;
    gathering_leave(gathering);
    return false;
}
