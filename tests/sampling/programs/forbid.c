/* Runs a command as a container would, with a call forbidden.
 * Usage: forbid refuse|kill|kill-bpf|lock COMMAND...
 * The last refuses the rings as a used-up limit does. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))

int main(int argc, char **argv)
{
    const int locks = strcmp(argv[1], "lock") == 0, kills = strncmp(argv[1], "kill", 4) == 0;
    const unsigned call = strstr(argv[1], "bpf") ? SYS_bpf : SYS_perf_event_open;
    struct sock_filter rules[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ, locks ? SYS_mmap : call, locks ? 0 : 4, 5),
        LOAD(args[3]),
        BPF_JUMP(BPF_JMP | BPF_JEQ, MAP_SHARED, 0, 3),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JEQ, PROT_READ | PROT_WRITE, 0, 1),
        BPF_STMT(BPF_RET, kills ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
          &(struct sock_fprog){sizeof rules / sizeof *rules, rules});
    return execv(argv[2], argv + 2);
}
