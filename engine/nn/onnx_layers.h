/* The layers of layers.h and interaction.h as ONNX nodes, as they run in validation. */
#ifndef STOKER_NN_ONNX_LAYERS_H
#define STOKER_NN_ONNX_LAYERS_H

#include "engine/formats/onnx.h"
#include "engine/nn/layers.h"

/* A graph, and the device that has the weights. */
typedef struct OnnxNet {
    Onnx *onnx;
    Backend *backend;
} OnnxNet;

OnnxValue linear_to_onnx(OnnxNet net, const Linear *linear, OnnxValue x);
OnnxValue activation_to_onnx(OnnxNet net, Activation activation, OnnxValue x);
OnnxValue norm_to_onnx(OnnxNet net, const Norm *norm, OnnxValue x);
/* The embeddings of `ids`, concatenated. */
OnnxValue embedding_to_onnx(OnnxNet net, const Embedding *embedding, OnnxValue ids, size_t fields);
OnnxValue join_to_onnx(OnnxNet net, OnnxValue a, OnnxValue b);
OnnxValue sum_to_onnx(OnnxNet net, OnnxValue x);
/* x holds only the fields' vectors, with no skipped columns. */
OnnxValue pairs_to_onnx(OnnxNet net, OnnxValue x, size_t fields, size_t width);
OnnxValue cross_to_onnx(OnnxNet net, const Linear *layer, OnnxValue x, OnnxValue x0);

#endif
