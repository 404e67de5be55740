/* Gives samples their Python frames, which python_frames.bpf.c reads as each is taken. */
#pragma once

#include "collector/capture/address_space.h"
#include "collector/sampling/counters.h"
#include "preload/cpython.h"

typedef struct PythonSamples PythonSamples;

/* Call it before any timer is added. NULL where Heddle may not use BPF. */
PythonSamples *python_samples_new(Code *code, Counters *counters);
void python_samples_free(PythonSamples *samples);

/* The frames in a sample's output, borrowed until the next call. They are empty unless all can be
 * named. A process's samples have no output until one of them has been read here. */
CPythonGroups python_samples_read(PythonSamples *samples, const AddressSpace *space, pid_t pid,
                                  GBytes *output);
