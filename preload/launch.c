/* Follows the program into the programs that it runs. Everything here may run in a vfork child, so
 * its memory is on the stack. */

#include "preload/bad_pointers.h"
#include "preload/environment.h"
#include "preload/kernel.h"
#include "preload/own_memory.h"
#include "preload/probe_loading.h"
#include "preload/record.h"
#include "preload/sandbox.h"
#include "preload/spawn_folder.h"
#include "preload/text.h"

#include <alloca.h>
#include <fcntl.h>
#include <unistd.h>

/* The kernel takes no argument over 128 KiB, and quoting can make a command four times as long. */
enum { MAX_ARGUMENT_BYTES = 128 << 10 };

typedef struct {
    int directory;
    const char *path;
    bool searches;
    size_t environment_at; /* its position in the real call, which has argv just before it */
    uint64_t birth;
    const posix_spawn_file_actions_t *actions;
} LaunchCall;

/* Not inlined, so that its buffer is gone before the real call needs the stack. */
__attribute__((noinline)) static Verdict judge_found(int folder, const char *name,
                                                     char *const *arguments)
{
    char found[PAGE_BYTES];
    return executable_search(folder, name, environment_find(environ, "PATH="), found)
               ? executable_verdict(folder, AT_FDCWD, found, arguments, launch_info.loader)
               : VERDICT_MISSING;
}

static Verdict judge(const LaunchCall *launch, char *const *arguments, char *const *environment)
{
    if (!sandbox_allows_start())
        return VERDICT_SANDBOXED;
    if (environment_find(environment, SOCKET_VARIABLE "="))
        return VERDICT_OTHER_COLLECTOR;
    const Verdict verdict = loader_verdict(environment, launch_info.shim_path);
    if (verdict != VERDICT_ENTERS)
        return verdict;
    const int folder = spawn_folder_open(launch->actions);
    const Verdict of_file = launch->searches
                                ? judge_found(folder, launch->path, arguments)
                                : executable_verdict(folder, launch->directory, launch->path,
                                                     arguments, launch_info.loader);
    spawn_folder_close(folder);
    return of_file;
}

/* A vfork child may use it too: the ring's own thread is suspended. */
static bool has_ring(void)
{
    return thread_join() || (self.ring && thread_is_vfork_child());
}

static void report(SlotKind kind, uint64_t birth, Verdict verdict, const char *path)
{
    HOLD_SIGNALS;
    const size_t length = text_length(path);
    if (has_ring())
        ring_note((Slot){.kind = (uint8_t)kind,
                         .stack = verdict,
                         .object = birth,
                         .value = length < MAX_NOTE_BYTES ? length : MAX_NOTE_BYTES},
                  path);
}

static bool await_collector(void)
{
    HOLD_SIGNALS;
    return has_ring() ? ring_await_collector() : !collector_is_stalled();
}

/* A program that was sent to a stalled collector would wait for it afresh, as would the next. */
static Verdict announce(const LaunchCall *launch, Verdict verdict)
{
    report(SLOT_LAUNCH, launch->birth, verdict, launch->path);
    if (verdict != VERDICT_ENTERS || await_collector())
        return verdict;
    report(SLOT_LAUNCH, launch->birth, VERDICT_COLLECTOR_STALLED, launch->path);
    return VERDICT_COLLECTOR_STALLED;
}

static bool follows_launches(void)
{
    return shim.ring_limit && collector_is_there();
}

static uint64_t begin_launch(Call *call)
{
    /* A vfork child's own calls are not recorded, so the program descends from the vfork. */
    const uint64_t birth = self.birth && thread_is_vfork_child() ? self.birth : new_token();
    if (call_begin(call))
        call_enter(call, 0, birth);
    return birth;
}

/* execv and execvp take `environ`. A vfork child must leave that alone, as it is its parent's. */
static long call_with_environment(Call *real, size_t position, char **environment)
{
    if (real->id != ID_execv && real->id != ID_execvp) {
        Call extended = *real;
        extended.arguments[position] = (long)environment;
        return call_real(&extended);
    }
    if (thread_is_vfork_child())
        return call_real(real);
    char **own = environ;
    environ = environment;
    const long returned = call_real(real);
    if (environ == environment)
        environ = own;
    return returned;
}

/* For a launch that the kernel will refuse. */
static long launch_unchanged(Call *call, Call *real)
{
    begin_launch(call);
    const long returned = call_real(real);
    call_exit(call, 0, call_result(call, returned));
    return returned;
}

/* Makes `real`, the call that launches, on behalf of the `call` that the program made. */
static long launch_with(Call *call, Call *real, LaunchCall launch)
{
    if (!follows_launches())
        return call_real(real);
    char *const *environment = call_pointer(real, launch.environment_at);
    char *const *arguments = call_pointer(real, launch.environment_at - 1);
    if (is_bad_string(launch.path) || is_bad_string_array(arguments) ||
        is_bad_string_array(environment))
        return launch_unchanged(call, real);
    /* Another library's wrapper has come back with a launch that is already under way. */
    if (environment_is_extended(environment))
        return call_real(real);
    launch.birth = begin_launch(call);
    const Verdict verdict = announce(&launch, judge(&launch, arguments, environment));
    if (verdict == VERDICT_STATIC)
        probe_loading_before_static_launch();

    long returned = 0;
    if (verdict == VERDICT_ENTERS) {
        void *room = alloca(environment_extended_bytes(environment));
        returned = call_with_environment(real, launch.environment_at,
                                         environment_extend(environment, launch.birth, room));
    }
    const bool too_long = call_result(call, returned) == -E2BIG;
    if (too_long)
        report(SLOT_LAUNCH, launch.birth, VERDICT_TOO_LONG, launch.path);
    if (verdict != VERDICT_ENTERS || too_long)
        returned = call_real(real);

    /* Only a spawn can come back with success, and its first argument has the child. */
    const int64_t result = call_result(call, returned);
    const pid_t *child =
        result == 0 && !(call->detail & LAUNCH_GIVES_PIDFD) ? call_pointer(call, 0) : NULL;
    if (result < 0)
        report(SLOT_LAUNCH_FAILED, launch.birth, verdict, "");
    call_exit(call, child ? (uint64_t)*child : 0, result);
    return returned;
}

static long exec_path(Call *call, long argv, long environment)
{
    const bool searches = call->detail & LAUNCH_SEARCHES;
    /* Another library's wrapper must see the call that the program made. A list of arguments cannot
     * be passed on, so there it sees the vector form. */
    const RowId implicit = searches ? ID_execvp : ID_execv;
    const bool is_wrapped =
        !(call->detail & LAUNCH_TAKES_ENVIRONMENT) && !reals[implicit].from_libc;
    Call real = {.id = is_wrapped ? implicit
                       : searches ? ID_execvpe
                                  : ID_execve,
                 .arguments = {call->arguments[0], argv, environment}};
    return launch_with(call, &real,
                       (LaunchCall){AT_FDCWD, call_pointer(call, 0), searches, 2, 0, NULL});
}

long record_exec(Call *call)
{
    const bool takes_environment = call->detail & LAUNCH_TAKES_ENVIRONMENT;
    if (!takes_environment && !follows_launches())
        return call_real(call);
    return exec_path(call, call->arguments[1],
                     takes_environment ? call->arguments[2] : (long)environ);
}

long record_exec_list(Call *call)
{
    size_t count = 0;
    while (call_argument(call, 1 + count))
        count++;
    long argv[count + 1];
    for (size_t i = 0; i <= count; i++)
        argv[i] = call_argument(call, 1 + i);
    const bool takes_environment = call->detail & LAUNCH_TAKES_ENVIRONMENT;
    return exec_path(call, (long)argv,
                     takes_environment ? call_argument(call, count + 2) : (long)environ);
}

long record_exec_descriptor(Call *call)
{
    return launch_with(call, call, (LaunchCall){(int)call->arguments[0], "", false, 2, 0, NULL});
}

long record_exec_at(Call *call)
{
    return launch_with(
        call, call,
        (LaunchCall){(int)call->arguments[0], call_pointer(call, 1), false, 3, 0, NULL});
}

long record_spawn(Call *call)
{
    const bool searches = call->detail & LAUNCH_SEARCHES;
    return launch_with(
        call, call,
        (LaunchCall){AT_FDCWD, call_pointer(call, 1), searches, 5, 0, call_pointer(call, 2)});
}

static char *append_quoted(char *to, const char *text)
{
    *to++ = '\'';
    for (; *text; text++)
        to = *text == '\'' ? text_append(to, "'\\''") : bytes_copy(to, text, 1);
    return text_append(to, "'");
}

/* system and popen take `environ`, which other threads may be reading. So the shell that they start
 * sets the variables and replaces itself with one that runs the command. */
static char *write_script(char *to, const char *command, uint64_t birth)
{
    char socket_value[SOCKET_VALUE_BYTES];
    environment_socket_value(socket_value, birth);
    to = append_quoted(text_append(to, "export LD_PRELOAD="), launch_info.shim_path);
    to = text_append(to, "\"${LD_PRELOAD+:$LD_PRELOAD}\" " SOCKET_VARIABLE "=");
    to = text_append(append_quoted(to, socket_value), "; exec /bin/sh -c ");
    return text_append(append_quoted(to, command), " sh");
}

long record_shell(Call *call)
{
    const char *command = call_pointer(call, 0);
    if (!follows_launches() || is_bad_string(command) || is_bad_string_array(environ))
        return call_real(call);
    const LaunchCall launch = {AT_FDCWD, "/bin/sh", false, 0, begin_launch(call), NULL};
    Verdict verdict = announce(&launch, judge(&launch, NULL, environ));
    const size_t bytes =
        4 * (text_length(command) + text_length(launch_info.shim_path) + SOCKET_VALUE_BYTES) + 128;
    /* A shell would take such a command for options, and run the script's last word instead. */
    const bool wraps = verdict == VERDICT_ENTERS && *command != '-' && *command != '+';
    char *script = wraps ? own_memory_map(bytes) : NULL;
    if (script && write_script(script, command, launch.birth) - script < MAX_ARGUMENT_BYTES)
        call->arguments[0] = (long)script;
    else if (wraps)
        verdict = announce(&launch, VERDICT_TOO_LONG);

    const long returned = call_real(call);
    const int64_t result = call->id == ID_system ? call_result(call, returned)
                           : returned            ? 0
                                                 : -errno;
    if (script)
        KERNEL(munmap, script, bytes);
    if (result < 0)
        report(SLOT_LAUNCH_FAILED, launch.birth, verdict, "");
    call_exit(call, 0, result);
    return returned;
}
