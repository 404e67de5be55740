/* The parsed contents of one module's file, each part read on first use. It holds for every process
 * that loads the module. Use it from one thread at a time. */
#pragma once

#include "collector/symbols/debug_classes.h"
#include "collector/symbols/names.h"
#include "collector/symbols/rtti.h"

typedef struct Binary Binary;

/* The Binary closes what this returns. NULL stands for names_open(). */
typedef Names *NamesOpener(const Module *module, void *context);

/* Uses only the constant fields of `module`, which must outlive it. */
Binary *binary_new(const Module *module, NamesOpener *open, void *context);
void binary_free(Binary *binary);

/* Borrowed until binary_free(). */
const Module *binary_module(const Binary *binary);
Names *binary_names(Binary *binary);
ElfImage *binary_image(Binary *binary);
const Linkage *binary_linkage(Binary *binary);
Functions *binary_functions(Binary *binary);
const Rtti *binary_rtti(Binary *binary);
const DebugClasses *binary_debug_classes(Binary *binary); /* or NULL */

typedef struct {
    uint64_t address;
    guint vtable, slot; /* indexes */
} SlotUse;

/* The first slot of the module's own tables that leads to this function of its own, or NULL. */
const SlotUse *binary_slot_of(Binary *binary, uint64_t address);
