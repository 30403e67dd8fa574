/* Low-rank adapters on a frozen base, as PEFT has them. */
#ifndef STOKER_NN_LORA_H
#define STOKER_NN_LORA_H

#include "engine/nn/parameters.h"

/* Between these two, parameters are declared frozen, and each linear layer that the targets name,
 * or with none every one, gets an adapter. With a rank of 0 they do nothing. The second gives the
 * first target that named no layer, or NULL. */
void lora_begin(Parameters *parameters, Adapting adapting);
const char *lora_end(Parameters *parameters);
/* For the layer NAME, whose matrix has just been declared. */
void lora_adapt(Parameters *parameters, Parameter *weight, const char *name);

/* The floats of the base, and its bytes if matrices have that form. */
size_t lora_base_count(const Parameters *parameters);
double lora_base_bytes(const Parameters *parameters, FloatForm form, bool mixed);
/* Gives a parameter of the base its memory, or new memory. */
bool lora_place(Parameters *parameters, Parameter *parameter, FloatForm form, Error *error);

/* Any parameter's values with its adapter added, in 32 bits, to free(); or NULL. */
float *lora_merged(const Parameters *parameters, const Parameter *parameter, Error *error);
/* Rounds the values, in place, and sets the parameter to them. One of the base has been placed. */
void lora_set(const Parameters *parameters, const Parameter *parameter, float *values);
/* Makes the model what an export in that form holds. It cannot be trained afterwards. */
bool lora_merge_all(Parameters *parameters, FloatForm form, Error *error);

#endif
