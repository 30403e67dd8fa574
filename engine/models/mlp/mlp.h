/* The multi-layer perceptron, which is also the body of the tabular family. */
#ifndef STOKER_MODELS_MLP_MLP_H
#define STOKER_MODELS_MLP_MLP_H

#include "engine/models/model.h"
#include "engine/models/stack.h"

#define MLP_SETTINGS "hidden|activation|norm|residual|embedding"

typedef struct Mlp {
    Embedding embedding; /* of the categories too many for one-hot, if any */
    Stack stack;
    Linear output;
} Mlp;

/* As a family's `build`. With `scaled`, the first layer learns a scale for each input. */
bool mlp_declare(Model *model, const Recipe *recipe, const Source *source, bool scaled,
                 Error *error);
Tensor *mlp_predict(const Model *model, Tape *tape, const Batch *batch);
OnnxValue mlp_to_onnx(const Model *model, OnnxNet net, const OnnxBatch *batch);

#endif
