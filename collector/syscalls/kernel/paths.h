/* Part of watch.bpf.c: finds the path of an open file. The kernel's own helper for that may not be
 * called from a tracepoint. */
#pragma once

#include "collector/syscalls/kernel/ring.h"

/* The last name may begin just before PATH_BYTES. */
enum { ROOM_FOR_NAMES = PATH_BYTES + FILE_NAME_BYTES };

typedef struct {
    struct dentry *entry;
    struct mount *mount;
    uint64_t offset, end; /* in the ring */
    bool has_reached_root;
} Climb;

static long climb_one(uint32_t step, Climb *climb)
{
    (void)step;
    struct dentry *entry = climb->entry;
    struct mount *mount = climb->mount;
    if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        climb->entry = BPF_CORE_READ(mount, mnt_mountpoint);
        climb->mount = BPF_CORE_READ(mount, mnt_parent);
        climb->has_reached_root = climb->mount == mount;
        return climb->has_reached_root;
    }
    RecordRing *records = the_ring();
    const uint64_t offset = climb->offset;
    climb->entry = BPF_CORE_READ(entry, d_parent);
    if (!records || climb->entry == entry || offset >= climb->end ||
        offset > RECORD_RING_BYTES + MAX_COPIED_STACK)
        return 1;
    const long size = bpf_probe_read_kernel_str(records->bytes + offset, FILE_NAME_BYTES,
                                                BPF_CORE_READ(entry, d_name.name));
    climb->offset += (uint64_t)size;
    return size <= 0;
}

/* Writes a DescriptorRecord's `names` at an offset in the ring, and returns its `names_bytes`. */
INLINE uint32_t copy_names(uint64_t offset, struct file *file)
{
    char *inner = (char *)BPF_CORE_READ(file, f_path.mnt);
    Climb climb = {BPF_CORE_READ(file, f_path.dentry),
                   (struct mount *)(inner - bpf_core_field_offset(struct mount, mnt)), offset,
                   offset + PATH_BYTES};
    bpf_loop(PATH_BYTES, climb_one, &climb, 0);
    return climb.has_reached_root ? (uint32_t)(climb.offset - offset) : 0;
}
