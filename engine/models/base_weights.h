/* Loading pretrained tensors into a model, as a frozen LoRA base or as weights to train. */
#ifndef STOKER_MODELS_BASE_WEIGHTS_H
#define STOKER_MODELS_BASE_WEIGHTS_H

#include "engine/formats/weight_file.h"
#include "engine/models/model.h"

/*
 * base_lora_config gives recipe->lora in the form that lora_begin takes. base_end_lora calls
 * lora_end, and reports a target that matched no layer.
 */
LoraConfig base_lora_config(const Recipe *recipe);
bool base_end_lora(Parameters *parameters, const Recipe *recipe, Error *error);
/* For the end of a model's summary: ", LoRA 16", or "". */
Label base_summary(const Recipe *recipe);
/* For a family's `fill_defaults`: sets lora.rank, unless the recipe gives it. */
void base_default_lora(Recipe *recipe, int64_t rank);
/* The dtype that a config.json declares for its weights. */
DType base_dtype(const json_t *config);

/*
 * The folder of the model or run that `weights` names. `weights` may be the folder, a weights file
 * or a checkpoint.
 */
Path base_folder(const char *weights);
/*
 * Opens the weights of model.pretrained. For a hub model, that is the revision that the run began
 * with. If it names a run, that run must have ended and must not be a LoRA run.
 */
WeightFile *base_open(Model *model, const Source *source, bool *is_run, Error *error);
/*
 * Loads `stored`, whose shape the caller has checked, into `parameter`. `transposed` means that the
 * file has [inputs, outputs]. A base parameter keeps the file's dtype, and is added to the base's
 * hash.
 */
bool base_load(Parameters *parameters, Parameter *parameter, WeightFile *file,
               const ForeignTensor *stored, bool transposed, Error *error);
/* Whether two of the file's tensors have the same shape and values. */
bool base_compare(WeightFile *file, const ForeignTensor *a, const ForeignTensor *b, bool *equal,
                  Error *error);
/*
 * Call after loading the base. A new run records the base's revision and hash; a later start
 * refuses a base with a different hash.
 */
bool base_identify(const Parameters *parameters, Source *source, Error *error);

#endif
