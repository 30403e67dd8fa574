/* LoRA: low-rank adapters on a frozen base model, compatible with PEFT. */
#ifndef STOKER_NN_LORA_H
#define STOKER_NN_LORA_H

#include "engine/nn/parameters.h"

/*
 * Parameters declared between these two calls are frozen. Each linear layer that matches a target
 * gets an adapter; with no targets, every linear layer does. With a rank of 0, both calls do
 * nothing. lora_end returns the first target that matched no layer, or NULL.
 */
void lora_begin(Parameters *parameters, LoraConfig lora);
const char *lora_end(Parameters *parameters);
/* Adds an adapter to `weight`, the just-declared matrix of layer `name`, if that is a target. */
void lora_adapt(Parameters *parameters, Parameter *weight, const char *name);

/* The number of base weights, and their size in bytes if matrices are stored in `dtype`. */
size_t lora_base_count(const Parameters *parameters);
double lora_base_bytes(const Parameters *parameters, DType dtype, bool mixed);
/* Allocates, or reallocates, a base parameter's memory in `dtype`. */
bool lora_place(Parameters *parameters, Parameter *parameter, DType dtype, Error *error);

/* Returns a parameter's values in fp32 with any adapter merged in, to free(); NULL on failure. */
float *lora_merged(const Parameters *parameters, const Parameter *parameter, Error *error);
/*
 * Rounds `values` in place to the parameter's dtype, and uploads them. A base parameter needs
 * lora_place first.
 */
void lora_set(const Parameters *parameters, const Parameter *parameter, float *values);
/*
 * Merges the adapters and rounds to `dtype`, so that the model equals its export. The model cannot
 * be trained afterwards.
 */
bool lora_merge_all(Parameters *parameters, DType dtype, Error *error);

#endif
