/* A model's parameters. They are declared first, layer by layer, and then placed end to end in one
 * flat buffer, so that norms, updates and histograms are passes over ranges. */
#ifndef STOKER_NN_PARAMETERS_H
#define STOKER_NN_PARAMETERS_H

#include "engine/backend/backend.h"
#include "engine/base/memory.h"
#include "engine/nn/tensor.h"

typedef enum ParameterRole {
    ROLE_MATRIX,    /* trained, with weight decay */
    ROLE_VECTOR,    /* a bias or a norm's parameter: trained, and by default not decayed */
    ROLE_STATISTIC, /* moved by the forward pass or by averaging, and by no optimizer */
} ParameterRole;

typedef struct Initializer {
    enum { INIT_CONSTANT, INIT_UNIFORM, INIT_NORMAL } kind;
    double scale; /* the value, the bound on either side of 0, or the deviation */
} Initializer;

/* LoRA (Hu et al. 2021): a frozen matrix W acts as W + scale up down. */
typedef struct Adapter {
    struct Parameter *down, *up; /* [rank, inputs] and [outputs, rank]; NULL for none */
    float scale;
    const double *dropout; /* of its inputs; it may change during a run */
} Adapter;

/* What lora.h is to make of the declarations that follow. */
typedef struct Adapting {
    size_t rank; /* 0: nothing */
    Adapter like;
    const char *const *targets;
    size_t target_count;
    uint64_t matched; /* a bit for each of those */
} Adapting;

typedef struct Parameter {
    Tensor tensor;
    Label name;
    ParameterRole role;
    Initializer initializer;
    size_t layer;  /* its index in Parameters.layers */
    size_t offset; /* in the weights; statistics follow all that is trained */
    bool is_table; /* it has a row for each id of a click log */
    /* Only the rows of a batch's ids or tokens get a gradient, and the optimizer keeps the others'
     * at 0. Such a parameter is the first of its layer. */
    bool is_sparse;
    float *staged; /* a statistic as this update's passes have left it, until the commit */
    /* If not 0: a factor on its group's rate, and a decoupled weight decay besides the group's. */
    double rate_factor, own_decay;
    struct Parameter *average_of; /* for the running average of another parameter */
    bool is_base;                 /* it is frozen for good: see Parameters.base */
    bool is_adapter;
    bool is_turned; /* its ecosystem's files have it as [inputs, outputs] */
    Adapter adapter;
} Parameter;

/* The unit of histograms and parameter groups. */
typedef struct Layer {
    Label name;
    Range range;
    size_t group; /* its index among the parameter groups */
    bool frozen;
} Layer;

/* Start from {0}. */
typedef struct Parameters {
    Parameter **items;
    size_t count, capacity;
    Layer *layers;
    size_t layer_count, layer_capacity;
    Parameter *field_table;     /* the embeddings of a click log's fields, or NULL */
    size_t trained, statistics; /* floats */
    bool failed;                /* a declaration ran out of memory */
    Arena arena;

    /* Under LoRA, the pretrained weights. They are in no flat buffer, layer or checkpoint, and each
     * gets its memory when it is loaded. */
    Parameter **base;
    size_t base_count, base_capacity;
    Label base_revision, base_hash;
    Adapting adapting;

    Backend *backend;
    float *weights;    /* [trained + statistics] */
    float *gradients;  /* [trained] */
    float *staged;     /* [statistics] */
    uint16_t *working; /* [trained], under mixed precision; else NULL */
} Parameters;

/* Later declarations belong to this layer. It takes the place of one that has stayed empty. */
void parameters_begin_layer(Parameters *parameters, const char *name);
/* NULL when memory is out, which parameters_allocate then reports. */
Parameter *parameters_declare(Parameters *parameters, const char *name, ParameterRole role,
                              size_t rows, size_t columns, Initializer initializer);

/* Once all are declared: gives each, but for sparse tables, a running average, NAME.average. */
void parameters_declare_averages(Parameters *parameters);

bool parameters_allocate(Parameters *parameters, Backend *backend, Error *error);
bool parameters_initialize(Parameters *parameters, uint64_t seed, Error *error);
bool parameters_initialize_one(Parameters *parameters, const Parameter *parameter, uint64_t seed,
                               Error *error);
void parameters_free(Parameters *parameters);

static inline size_t parameters_size(const Parameters *parameters)
{
    return parameters->trained + parameters->statistics;
}

/* Those of the base, and then the rest. */
static inline Parameter *parameters_any(const Parameters *parameters, size_t index)
{
    return index < parameters->base_count ? parameters->base[index]
                                          : parameters->items[index - parameters->base_count];
}

/* To be called when anything but an update has changed them. */
void parameters_note_change(Parameters *parameters);

/* Around the passes that make one gradient. A repeated one keeps the first's statistics, and
 * its gradients of the parameters that now want none. */
void parameters_begin_gradient(Parameters *parameters, bool repeated);
void parameters_end_gradient(Parameters *parameters);
/* The part of that which concerns one parameter. */
void parameters_end_one(const Parameters *parameters, Parameter *parameter);
/* Keeps the statistics of those passes. Without this the next gradient forgets them. */
void parameters_commit_statistics(Parameters *parameters);
/* After that, for update number `count`. An average reaches back about a tenth of the run. */
void parameters_update_averages(Parameters *parameters, int64_t count);
/* Has the layers compute with the averages, or with the weights again. */
void parameters_use_averages(Parameters *parameters, bool averaged);

#endif
