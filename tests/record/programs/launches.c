// Every way to start a process or a program.
#include "cases.h"
#include <linux/landlock.h>
#include <sched.h>
#include <spawn.h>

static char child_stack[256 << 10] __attribute__((aligned(16)));

CASE(child)
{
    probe_lock();
    for (char **variable = environ; *variable; variable++)
        printf("%s\n", *variable);
}

static void launch_by(const char *form, char *path)
{
    char *argv[] = {path, "child", NULL}, command[4200];
    pid_t pid;
    sprintf(command, "%s child", path);
#define IS(name) (strcmp(form, #name) == 0)
    if (IS(execve))
        execve(path, argv, environ);
    if (IS(execv))
        execv(path, argv);
    if (IS(execvp))
        execvp(path, argv);
    if (IS(execvpe))
        execvpe(path, argv, environ);
    if (IS(execl))
        execl(path, path, "child", "2", "3", "4", "5", "6", NULL);
    if (IS(execlp))
        execlp(path, path, "child", NULL);
    if (IS(execle))
        execle(path, path, "child", "2", "3", "4", "5", NULL, environ);
    if (IS(fexecve))
        fexecve(open(path, O_RDONLY | O_CLOEXEC), argv, environ);
    if (IS(execveat))
        execveat(AT_FDCWD, path, argv, environ, 0);
    if (IS(syscall))
        syscall(SYS_execve, path, argv, environ);
    if (IS(posix_spawn) || IS(posix_spawnp)) {
        CHECK((IS(posix_spawn) ? posix_spawn : posix_spawnp)(&pid, path, 0, 0, argv, environ) == 0);
        reap(pid);
    } else if (IS(system)) {
        CHECK(system(command) == 0);
    } else {
        CHECK(IS(popen) && pclose(popen(command, "w")) == 0);
    }
}

CASE(launch)
{
    launch_by(arguments[2], arguments[3]);
}

// Spawns a program from the folder "outer/inner", to which file actions of the given form lead.
CASE(spawn_elsewhere)
{
    const char *form = arguments[2];
    char *argv[] = {arguments[3], "child", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, "outer");
    if (IS(chdir)) {
        posix_spawn_file_actions_addchdir_np(&actions, "inner");
    } else if (IS(fchdir)) {
        posix_spawn_file_actions_addfchdir_np(&actions, open("outer/inner", O_RDONLY));
    } else {
        posix_spawn_file_actions_addopen(&actions, 20, "inner", O_RDONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, 20, 21);
        posix_spawn_file_actions_addchdir_np(&actions, "/");
        posix_spawn_file_actions_addfchdir_np(&actions, 21);
    }
    pid_t pid;
    CHECK(posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ) == 0);
    reap(pid);
}

// From here on, files can be read only under /usr and the folder that is given.
CASE(landlocked)
{
    struct landlock_ruleset_attr handled = {LANDLOCK_ACCESS_FS_READ_FILE};
    const long ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    CHECK(ruleset >= 0);
    const char *folders[] = {"/usr", arguments[3]};
    for (int i = 0; i < 2; i++) {
        struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_READ_FILE,
                                                  open(folders[i], O_PATH | O_CLOEXEC)};
        CHECK(syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0);
    }
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_landlock_restrict_self, ruleset, 0) == 0);
    launch_by(arguments[2], arguments[0]);
}

CASE(shell)
{
    FACT(status, system(arguments[2]));
}

CASE(failed_exec)
{
    char **before = environ;
    CHECK(execv("/nonexistent", arguments) == -1 && errno == ENOENT && environ == before);
    probe_lock();
}

// Each of these gets as far as the kernel, which answers EFAULT.
CASE(wild_pointers)
{
    enum { PAGE = 4096 };
    char *page = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *nowhere = page + PAGE, *endless = memcpy(nowhere - 8, "/bin/sh/", 8);
    CHECK(mprotect(nowhere, PAGE, PROT_NONE) == 0);
    char *path = arguments[0], *argv[] = {path, "child", NULL};
    char *wild[] = {nowhere, endless, (char *)1, (char *)-1};
    for (size_t i = 0; i < sizeof wild / sizeof *wild; i++) {
        char *entries[] = {"A=b", wild[i], NULL};
        CHECK(execve(wild[i], argv, environ) == -1 && errno == EFAULT);
        CHECK(execve(path, argv, entries) == -1 && errno == EFAULT);
        CHECK(execve(path, argv, (char **)wild[i]) == -1 && errno == EFAULT);
        CHECK(posix_spawn(&(pid_t){0}, wild[i], 0, 0, argv, environ) == EFAULT);
        CHECK(WEXITSTATUS(system(wild[i])) == 127);
    }
    probe_lock();
}

CASE(vfork_child_moves_descriptors)
{
    int pair[2], ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pipe(ends) == 0);
    CHECK(write(pair[0], "a", 1) == 1);
    pid_t pid = vfork();
    if (pid == 0) {
        dup2(ends[1], pair[0]);
        close(pair[1]);
        execl(arguments[0], arguments[0], "child", NULL);
        _exit(1);
    }
    reap(pid);
    CHECK(write(pair[0], "b", 1) == 1);
}

static int in_child(void *unused)
{
    probing_thread(unused);
    _exit(0);
}

CASE(forks_of_every_kind)
{
    probe_lock();
    pid_t pid = _Fork();
    reap(pid ?: in_child(NULL));
    pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    reap(pid ?: in_child(NULL));
    reap(clone(in_child, child_stack + sizeof child_stack, SIGCHLD, NULL));
    probe_lock();
}

CASE(fork_in_a_vfork_child)
{
    pid_t pid = vfork();
    if (pid == 0) {
        pid_t grandchild = (pid_t)syscall(SYS_fork);
        reap(grandchild ?: in_child(NULL));
        _exit(0);
    }
    reap(pid);
    probe_lock();
}

CASE(clone_shares_memory)
{
    reap(clone(in_child, child_stack + sizeof child_stack, CLONE_VM | SIGCHLD, NULL));
}

CASE(new_pid_namespace)
{
    CHECK(unshare(CLONE_NEWPID) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0);
    pid_t pid = fork();
    if (pid == 0) {
        CHECK(getpid() == 1);
        finish(start(probing_thread, NULL));
        launch_by("execv", arguments[0]);
    }
    FACT(child, pid);
    reap(pid);
}
