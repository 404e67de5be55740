/* The variables of an unoptimised function whose addresses it never takes. They stay its own when
 * the address of another escapes. Only DWARF says where one variable ends and the next begins. */
#pragma once

#include "collector/loops/listing.h"
#include "collector/symbols/frame_scalars.h"
#include "collector/symbols/names.h"

/* FrameScalar, for g_array_unref(); or NULL. `names` may be NULL too. */
GArray *private_slots_find(const Listing *listing, Names *names);
