/* Loads the BPF programs that are linked into heddle as data. Each includes program.h. */
#pragma once

#include <bpf/libbpf.h>

/* For bpf_object__close(). Both set errno if they fail. */
struct bpf_object *bpf_loader_open(const char *start, const char *end);
bool bpf_loader_load(struct bpf_object *object);
