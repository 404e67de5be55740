/* What a stripped module's strings, tables and calls tell of its functions. */
#pragma once

#include "collector/symbols/cold_parts.h"
#include "common/pattern.h"

typedef struct Inference Inference;

/* Searches all of the module's code. It borrows its arguments. */
Inference *inference_new(Binary *binary, ColdParts *cold_parts);
void inference_free(Inference *inference);

/* Gives a frame's function a file if it has none. Strings belong to the Inference. */
void inference_add_file(Inference *inference, NamedFrame *frame);

/* Gives it a name if it is named by address and there is evidence for one, and otherwise a hint. */
void inference_add_name(Inference *inference, NamedFrame *frame);

/* Appends to an array of NamedFrame the functions without symbols whose inferred names match. */
void inference_match(Inference *inference, const Pattern *pattern, GArray *frames);
