/* What the descriptors of a process are, as the BPF program has described them. */
#pragma once

#include "collector/syscalls/observed.h"

void known_descriptors_describe(ObservedThread *thread, const DescriptorRecord *record,
                                uint64_t time_ns);

/* For an event. A file is in the trace only once this has been asked. */
uint64_t known_descriptors_handle(ObservedThread *thread, int fd, uint64_t time_ns);

void known_descriptors_forget(ObservedProcess *process, int fd);

/* No framer fits this socket's bytes, so they need not be copied. */
void known_descriptors_give_up(ObservedProcess *process, int fd);
