#include "preload/spawn_folder.h"

#include "preload/kernel.h"

#include <fcntl.h>

/* glibc's struct __spawn_action, which no function reads back. Since 2.29 it has only gained tags.
 */
enum { ACTION_DUP2 = 1, ACTION_OPEN, ACTION_CHDIR, ACTION_FCHDIR };
typedef struct {
    int tag;
    union {
        struct {
            int from, to;
        } dup2;
        struct {
            int fd;
            const char *path;
            int flags;
            mode_t mode;
        } open;
        const char *chdir;
        int fchdir;
    };
} SpawnAction;

void spawn_folder_close(int folder)
{
    if (folder >= 0)
        KERNEL(close, folder);
}

static int open_folder(int parent, const char *path)
{
    return (int)KERNEL(openat, parent, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Works backwards, as the descriptor of an fchdir may come from an earlier action. */
// NOLINTNEXTLINE(misc-no-recursion): once for each change of folder
static int folder_after(const SpawnAction *actions, int count)
{
    int fd = AT_FDCWD;
    while (count-- > 0) {
        const SpawnAction *action = &actions[count];
        const char *path = NULL;
        if (action->tag == ACTION_CHDIR && fd == AT_FDCWD)
            path = action->chdir;
        else if (action->tag == ACTION_OPEN && action->open.fd == fd)
            path = action->open.path;
        else if (action->tag == ACTION_FCHDIR && fd == AT_FDCWD)
            fd = action->fchdir;
        else if (action->tag == ACTION_DUP2 && action->dup2.to == fd)
            fd = action->dup2.from;
        if (path) {
            const int parent = *path == '/' ? AT_FDCWD : folder_after(actions, count);
            const int folder = open_folder(parent, path);
            spawn_folder_close(parent);
            return folder;
        }
    }
    return fd == AT_FDCWD ? fd : open_folder(fd, ".");
}

int spawn_folder_open(const posix_spawn_file_actions_t *actions)
{
    return actions ? folder_after((const SpawnAction *)actions->__actions, actions->__used)
                   : AT_FDCWD;
}
