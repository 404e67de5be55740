/* The fields of the kernel's structures that the BPF programs read. libbpf finds each by its name
 * in the running kernel, so their order and neighbours do not matter. */
#pragma once

#include "kernel_registers.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
    int nr;
    void *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct super_block {
    unsigned long s_magic;
};

struct inode {
    struct super_block *i_sb;
    unsigned short i_mode;
    unsigned long i_ino;
    unsigned int i_nlink;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct mm_struct {
    unsigned long start_stack;
    struct file *exe_file;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    unsigned int flags;
};

struct sched_entity {
    uint64_t sum_exec_runtime;
};

struct task_struct {
    struct thread_info thread_info;
    struct thread_struct thread;
    struct sched_entity se;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct files_struct *files;
    struct signal_struct *signal;
    uint64_t start_time, self_exec_id;
};

struct linux_binprm {
    const char *filename;
};

struct eventfd_ctx {
    int id;
};

struct net {
    uint64_t net_cookie;
};

typedef struct {
    struct net *net;
} possible_net_t;

struct in6_addr {
    uint8_t bytes[16];
};

struct sock_common {
    uint32_t skc_daddr, skc_rcv_saddr;
    uint16_t skc_dport, skc_num;
    unsigned short skc_family;
    possible_net_t skc_net;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
    struct sock_common __sk_common;
    uint16_t sk_protocol;
    struct socket *sk_socket;
    struct pid *sk_peer_pid;
};

struct socket {
    short type;
    struct file *file;
    struct sock *sk;
};

struct sockaddr_un {
    unsigned short sun_family;
};

struct unix_address {
    int len;
    struct sockaddr_un name[0];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

#pragma clang attribute pop
