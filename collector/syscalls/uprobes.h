/* Has the kernel run the BPF program wherever a process reaches one of a file's hooks. */
#pragma once

#include <glib.h>
#include <sys/types.h>

struct bpf_object;

typedef struct Uprobes Uprobes;

/* Call it before the object is loaded. */
void uprobes_prepare(struct bpf_object *object);

/* `hooks` are Hook. On failure it returns NULL, and sets errno. */
Uprobes *uprobes_new(struct bpf_object *object, pid_t pid, int fd, const GArray *hooks);
void uprobes_free(Uprobes *uprobes);
