/* Part of watch.bpf.c: describes descriptors as they are used. By the time that the collector could
 * look, a number may be closed or mean another connection. */
#pragma once

#include "collector/syscalls/kernel/paths.h"
#include "collector/syscalls/kernel/tasks.h"

#include <linux/magic.h>
#include <linux/stat.h>

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 17);
    __type(key, DescriptorKey);
    __type(value, KernelDescriptor);
} descriptors SEC(".maps");

/* When data last came, by the address of a TCP socket. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 16);
    __type(key, uint64_t);
    __type(value, uint64_t);
} arrivals SEC(".maps");

enum { FAMILY_UNIX = 1, FAMILY_IPV4 = 2, FAMILY_IPV6 = 10, TYPE_STREAM = 1, PROTOCOL_TCP = 6 };

typedef enum { DESCRIPTOR_USED, DESCRIPTOR_CHANGED, DESCRIPTOR_OPENED } DescriptorUse;

INLINE struct file *file_of(struct task_struct *task, uint32_t fd)
{
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;
    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
    return file;
}

INLINE void read_path(KernelAddress *address, struct unix_sock *socket)
{
    struct unix_address *name = BPF_CORE_READ(socket, addr);
    const uint64_t size = (uint32_t)BPF_CORE_READ(name, len);
    if (size <= sizeof address->bytes &&
        bpf_probe_read_kernel(address->bytes, (uint32_t)size, &name->name) == 0)
        address->path_bytes = (uint16_t)size;
}

INLINE void describe_socket(DescriptorRecord *record, struct socket *socket)
{
    struct sock *sock = BPF_CORE_READ(socket, sk);
    struct sock_common *common = &sock->__sk_common;
    record->type = (uint32_t)BPF_CORE_READ(socket, type);
    record->family = BPF_CORE_READ(common, skc_family);
    record->network = BPF_CORE_READ(common, skc_net.net, net_cookie);
    if (record->family == FAMILY_UNIX) {
        struct sock *peer = BPF_CORE_READ((struct unix_sock *)sock, peer);
        read_path(&record->local, (struct unix_sock *)sock);
        if (!peer)
            return;
        record->remote.path_bytes = sizeof(uint16_t);
        read_path(&record->remote, (struct unix_sock *)peer);
        record->peer_inode = BPF_CORE_READ(peer, sk_socket, file, f_inode, i_ino);
        record->peer_pid = number_of(BPF_CORE_READ(sock, sk_peer_pid));
        return;
    }
    record->local.port = __builtin_bswap16(BPF_CORE_READ(common, skc_num));
    record->remote.port = BPF_CORE_READ(common, skc_dport);
    if (record->family == FAMILY_IPV4) {
        bpf_core_read(record->local.bytes, sizeof(uint32_t), &common->skc_rcv_saddr);
        bpf_core_read(record->remote.bytes, sizeof(uint32_t), &common->skc_daddr);
    } else if (record->family == FAMILY_IPV6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(record->local.bytes, 16, &common->skc_v6_rcv_saddr);
        bpf_core_read(record->remote.bytes, 16, &common->skc_v6_daddr);
    }
}

/* Fills in the record, and what the table keeps of it. */
INLINE void describe_file(DescriptorRecord *record, struct file *file, KernelDescriptor *known)
{
    record->mode = BPF_CORE_READ(file, f_inode, i_mode);
    record->inode = known->inode;
    if (S_ISSOCK(record->mode)) {
        describe_socket(record, BPF_CORE_READ(file, private_data));
        const bool is_stream = record->type == TYPE_STREAM;
        known->flags =
            DESCRIPTOR_IS_SOCKET | (is_stream ? DESCRIPTOR_COPIES : DESCRIPTOR_IS_DATAGRAM);
        const bool is_ip = record->family == FAMILY_IPV4 || record->family == FAMILY_IPV6;
        known->lacks_port = is_ip && !is_stream && !record->local.port;
        known->flags |= is_ip && is_stream ? DESCRIPTOR_IS_TCP : 0;
    } else if (S_ISFIFO(record->mode)) {
        known->flags = DESCRIPTOR_IS_SOCKET;
    } else if (BPF_CORE_READ(file, f_inode, i_sb, s_magic) == ANON_INODE_FS_MAGIC) {
        bpf_probe_read_kernel_str(record->name, sizeof record->name,
                                  BPF_CORE_READ(file, f_path.dentry, d_name.name));
        /* That is "[eventfd]" or "[eventpoll]". */
        if (*(uint32_t *)record->name == *(const uint32_t *)"[eve") {
            known->flags = DESCRIPTOR_IS_SOCKET;
            struct eventfd_ctx *counter = BPF_CORE_READ(file, private_data);
            record->eventfd_id = (uint32_t)BPF_CORE_READ(counter, id);
        }
    }
}

/* Tells the collector of a descriptor unless it knows. Returns its DESCRIPTOR_ bits, or -1 if the
 * ring is full. Not being static, it is verified only once. */
__attribute__((noinline)) int describe(int fd, DescriptorUse use)
{
    struct task_struct *task = current_task();
    KernelThread *thread = find_thread(task);
    if (!thread)
        return -1;
    struct file *file = file_of(task, (uint32_t)fd);
    const DescriptorKey key = {thread->news.pid, fd};
    KernelDescriptor now = {(uint64_t)file, BPF_CORE_READ(file, f_inode, i_ino),
                            BPF_CORE_READ(task, group_leader, start_time) +
                                BPF_CORE_READ(task, self_exec_id)};
    const KernelDescriptor *known = bpf_map_lookup_elem(&descriptors, &key);
    const bool is_same = known && use != DESCRIPTOR_OPENED && known->file == now.file &&
                         known->inode == now.inode && known->image == now.image;
    if (is_same && use == DESCRIPTOR_USED && !known->lacks_port)
        return (int)known->flags;
    const bool may_have_path = file && !S_ISSOCK(BPF_CORE_READ(file, f_inode, i_mode));
    const Reservation record =
        reserve(thread, RECORD_DESCRIPTOR,
                sizeof(DescriptorRecord) + (may_have_path ? ROOM_FOR_NAMES : 0), ROOM_FOR_CALLS);
    DescriptorRecord *description = record.start;
    if (!description) {
        bpf_map_delete_elem(&descriptors, &key);
        return -1;
    }
    description->fd = fd;
    description->is_new = use == DESCRIPTOR_OPENED;
    describe_file(description, file, &now);
    if (may_have_path) {
        description->is_deleted = BPF_CORE_READ(file, f_inode, i_nlink) == 0;
        description->names_bytes =
            copy_names(record.offset + offsetof(DescriptorRecord, names), file);
    }
    commit(record);
    bpf_map_update_elem(&descriptors, &key, &now, BPF_ANY);
    return (int)now.flags;
}

INLINE uint64_t last_arrival_ns(int fd)
{
    struct file *file = file_of(current_task(), (uint32_t)fd);
    struct socket *socket = BPF_CORE_READ(file, private_data);
    struct sock *sock = BPF_CORE_READ(socket, sk);
    const uint64_t *time_ns = bpf_map_lookup_elem(&arrivals, &sock);
    return time_ns ? *time_ns : 0;
}

/* Any connection may turn out to be a watched process's, when that first reads it. */
SEC("raw_tp/sk_data_ready")
int on_data(struct bpf_raw_tracepoint_args *context)
{
    struct sock *sock = (struct sock *)context->args[0];
    uint64_t *time_ns = bpf_map_lookup_elem(&arrivals, &sock);
    if (time_ns)
        *time_ns = bpf_ktime_get_ns();
    else if (BPF_CORE_READ(sock, sk_protocol) == PROTOCOL_TCP)
        bpf_map_update_elem(&arrivals, &sock, &(uint64_t){bpf_ktime_get_ns()}, BPF_ANY);
    return 0;
}

INLINE void forget_descriptor(const KernelThread *thread, int fd)
{
    bpf_map_delete_elem(&descriptors, &(DescriptorKey){thread->news.pid, fd});
}
