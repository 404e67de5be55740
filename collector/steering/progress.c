#include "collector/steering/progress.h"

#include "collector/os/procfs.h"
#include "collector/os/say.h"
#include "collector/steering/difference.h"

#include <stdatomic.h>
#include <string.h>

/* How long threads stay held after the last step, so that whatever it led to can happen first. */
#define GRACE_NS UINT64_C(1000000000)
/* Enough for heddle to learn that it was the whole program that ended. */
#define ENDED_THREAD_NS UINT64_C(200000000)

typedef struct {
    uint32_t taken;
    uint64_t last_ns;          /* the recorded time of the latest step taken */
    const SteeredThread *late; /* the one with the earliest step that is not taken, or NULL */
    bool has_held_thread;
    bool has_blocked_thread; /* in a lock call that never returned */
} Survey;

static const Step *next_step(Plan *plan, const SteeredThread *thread)
{
    return plan_step(plan, MIN(thread->next_step, thread->end_step - 1));
}

/* When the recorded thread had done what this one has. */
static uint64_t reached_ns(Plan *plan, const SteeredThread *thread)
{
    const uint32_t next = thread->next_step;
    return next > thread->first_step ? plan_step(plan, next - 1)->time_ns : thread->start_ns;
}

/* A lock call that never returned has the time of its start, but comes last. */
static uint64_t due_ns(Plan *plan, const SteeredThread *thread)
{
    const Step *step = next_step(plan, thread);
    return step->outcome == OUTCOME_NEVER_RETURNS ? plan->end_ns : step->time_ns;
}

static Survey survey_threads(Plan *plan)
{
    Survey survey = {0};
    for (uint32_t i = 0; i < plan->threads.count; i++) {
        const SteeredThread *thread = plan_thread(plan, i);
        const uint32_t next = thread->next_step;
        survey.taken += next - thread->first_step;
        survey.has_held_thread |= thread->is_held;
        const Step *last = next > thread->first_step ? plan_step(plan, next - 1) : NULL;
        survey.has_blocked_thread |=
            last && last->outcome == OUTCOME_NEVER_RETURNS && step_has_turn(last);
        survey.last_ns = MAX(survey.last_ns, reached_ns(plan, thread));
        if (next < thread->end_step &&
            (!survey.late || due_ns(plan, thread) < due_ns(plan, survey.late)))
            survey.late = thread;
    }
    return survey;
}

static bool is_steered_thread(Plan *plan, int64_t tid)
{
    for (uint32_t i = 0; i < plan->threads.count; i++)
        if (plan_thread(plan, i)->tid == tid)
            return true;
    return false;
}

static bool has_held_thread(Plan *plan, uint32_t image)
{
    for (uint32_t i = 0; i < plan->threads.count; i++)
        if (plan_thread(plan, i)->image == image && plan_thread(plan, i)->is_held)
            return true;
    return false;
}

/* By a debugger, or by job control with all its held threads. A process that the program itself has
 * stopped may be waiting for a held thread to continue it. */
static bool is_stopped(Plan *plan)
{
    bool has_stopped_process = false, holds_running_process = false;
    for (uint32_t i = 0; i < plan->images.count; i++) {
        const pid_t pid = plan_image(plan, i)->pid;
        g_autofree char *status = pid ? procfs_read("%d/status", pid) : NULL;
        if (!status)
            continue;
        const bool is_traced = strstr(status, "\nState:\tt");
        if (is_traced && !is_steered_thread(plan, procfs_field(status, "TracerPid")))
            return true;
        if (is_traced || strstr(status, "\nState:\tT"))
            has_stopped_process = true;
        else
            holds_running_process |= has_held_thread(plan, i);
    }
    return has_stopped_process && !holds_running_process;
}

static bool has_begun(Plan *plan)
{
    for (uint32_t i = 0; i < plan->images.count; i++)
        if (plan_image(plan, i)->pid)
            return true;
    return false;
}

static uint64_t time_between(uint64_t from_ns, uint64_t to_ns)
{
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

static void report_missing(ReplayProgress *progress, const Survey *survey, const char *why)
{
    Plan *plan = progress->plan;
    if (!atomic_exchange(&plan->departure.is_claimed, true))
        difference_say_missing(plan, progress->trace, survey->taken, survey->late, why);
    plan_let_go(plan, (uint32_t)(survey->late - plan_thread(plan, 0)));
    progress->idle_ns = 0;
}

static void report_dropped(ReplayProgress *progress)
{
    Plan *plan = progress->plan;
    for (uint32_t entry; progress->dropped < MAX_DROPPED &&
                         (entry = plan->dropped[progress->dropped]) && entry <= plan->threads.count;
         progress->dropped++)
        say("t%u now runs free, and the other threads keep their order",
            plan_thread(plan, entry - 1)->number);
}

static void report_outcome(ReplayProgress *progress, const Survey *survey)
{
    Plan *plan = progress->plan;
    if (atomic_exchange(&plan->departure.is_written, false))
        difference_say_departure(plan, progress->trace, survey->taken);
    report_dropped(progress);
    if (!survey->late && !progress->is_over && !plan->departure.is_claimed)
        say("replayed all %u steps%s", survey->taken,
            survey->has_blocked_thread
                ? "; as in the recording, a thread is left waiting for a lock"
                : "");
    progress->is_over = !survey->late || plan->is_free;
}

static void look_for_stall(ReplayProgress *progress, const Survey *survey)
{
    Plan *plan = progress->plan;
    const SteeredThread *late = survey->late;
    const uint64_t recorded_ns =
        time_between(reached_ns(plan, late), next_step(plan, late)->time_ns);
    if (progress->idle_ns > ENDED_THREAD_NS && late->tid && !procfs_thread_lives(late->tid)) {
        report_missing(progress, survey, "has ended");
    } else if (progress->idle_ns > progress->patience_ns + 2 * recorded_ns) {
        g_autofree char *why =
            g_strdup_printf("has kept other threads waiting for %.1f s (see --patience)",
                            (double)progress->idle_ns / 1e9);
        report_missing(progress, survey, why);
    }
}

void replay_progress_look(ReplayProgress *progress, uint64_t elapsed_ns)
{
    Plan *plan = progress->plan;
    const Survey survey = survey_threads(plan);
    if (!has_begun(plan))
        return;
    report_outcome(progress, &survey);
    if (plan->is_free)
        return;
    if (survey.taken != progress->taken || !survey.has_held_thread)
        progress->idle_ns = 0;
    else if (!is_stopped(plan))
        progress->idle_ns += elapsed_ns;
    progress->taken = survey.taken;
    const uint64_t tail_ns = time_between(survey.last_ns, plan->end_ns);
    if (survey.late) {
        look_for_stall(progress, &survey);
    } else if (progress->idle_ns > GRACE_NS + MIN(2 * tail_ns, progress->patience_ns)) {
        plan->is_free = true;
        say("the recording ends here, so the program now runs free");
    }
}

/* Nothing orders such a call before another thread's abort. */
static bool has_only_unfinished_calls_left(Plan *plan)
{
    for (uint32_t i = 0; i < plan->threads.count; i++) {
        const SteeredThread *thread = plan_thread(plan, i);
        for (uint32_t step = thread->next_step; step < thread->end_step; step++)
            if (plan_step(plan, step)->outcome != OUTCOME_NEVER_RETURNS)
                return false;
    }
    return true;
}

bool replay_progress_finish(ReplayProgress *progress)
{
    const Survey survey = survey_threads(progress->plan);
    if (!has_begun(progress->plan))
        return false;
    report_outcome(progress, &survey);
    if (progress->is_over)
        return true;
    if (!progress->plan->departure.is_claimed && has_only_unfinished_calls_left(progress->plan))
        say("replayed all %u steps that returned. The program ended before a thread had come to "
            "the call in which the recording left it",
            survey.taken);
    else
        report_missing(progress, &survey, "has ended, because its program exited");
    return true;
}
