/* The methods of some classes and of all their subtypes. A function is left out if any other class
 * has it too, by inheritance or because identical code was merged: a call of it would prove nothing
 * about the object. */
#pragma once

#include "collector/symbols/class_pattern.h"
#include "collector/symbols/hierarchy.h"

/* Adds addresses (uint64_t) to `chosen[i]` for each module. Returns whether there were any. */
bool methods_choose(const Hierarchy *hierarchy, const LinkedModule *modules, size_t count,
                    const GPtrArray *class_patterns, GArray **chosen);
