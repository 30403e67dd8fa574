/* The multi-layer perceptron, or an ensemble of them. The tabular family is built on it. */
#ifndef STOKER_MODELS_MLP_MLP_H
#define STOKER_MODELS_MLP_MLP_H

#include "engine/models/model.h"
#include "engine/models/stack.h"

#define MLP_SETTINGS "hidden|activation|norm|residual|embedding"
enum { MOST_MEMBERS = MOST_LOSS_PARTS };

typedef struct Mlp {
    /* for columns with too many categories for one-hot; shared by the members */
    Embedding embedding;
    size_t members;
    Stack stacks[MOST_MEMBERS];
    Linear outputs[MOST_MEMBERS];
    Parameter *scales[MOST_MEMBERS]; /* of the first layer's inputs, or NULL */
} Mlp;

/* Implements a family's `build`. With `scaled`, the first layer learns a scale for each input. */
bool mlp_declare(Model *model, const Recipe *recipe, const Source *source, bool scaled,
                 Error *error);
/* The mean of the members' outputs. In training each member has a loss of its own. */
Tensor *mlp_predict(const Model *model, Tape *tape, const Batch *batch);
void mlp_loss(const Model *model, Tape *tape, const Batch *batch, Tensor *outputs);
OnnxValue mlp_to_onnx(const Model *model, OnnxNet net, const OnnxBatch *batch);

#endif
