/*
 * A model's parameters. They are declared first, layer by layer, and then placed end to end in one
 * flat buffer, so that norms, updates and histograms operate on ranges.
 */
#ifndef STOKER_NN_PARAMETERS_H
#define STOKER_NN_PARAMETERS_H

#include "engine/backend/backend.h"
#include "engine/base/memory.h"
#include "engine/nn/tensor.h"

typedef enum ParameterRole {
    ROLE_MATRIX,    /* trained, with weight decay */
    ROLE_VECTOR,    /* a bias or a norm's parameter: trained, and by default not decayed */
    ROLE_STATISTIC, /* updated by the forward pass or by averaging, not by the optimizer */
} ParameterRole;

typedef struct Initializer {
    enum { INIT_CONSTANT, INIT_UNIFORM, INIT_NORMAL } kind;
    double scale; /* the constant, the uniform bound, or the standard deviation */
} Initializer;

/* LoRA (Hu et al. 2021): a frozen matrix W acts as W + scale * up * down. */
typedef struct Adapter {
    struct Parameter *down, *up; /* [rank, inputs] and [outputs, rank]; NULL for none */
    float scale;
    const double *dropout; /* the rate for its inputs, which may change during a run */
} Adapter;

/* How lora.h adapts the parameters that are declared next. */
typedef struct LoraConfig {
    size_t rank; /* 0: no adapters */
    Adapter like;
    const char *const *targets;
    size_t target_count;
    uint64_t matched; /* a bit for each target that has matched a layer */
} LoraConfig;

/* The allocation of one base parameter, or of several that lie end to end. */
typedef struct BaseMemory {
    Tensor whole; /* has no data until the first of them is placed */
    size_t users; /* how many are placed in it */
} BaseMemory;

typedef struct Parameter {
    Tensor tensor;
    Label name;
    ParameterRole role;
    Initializer initializer;
    size_t layer;  /* its index in Parameters.layers */
    size_t offset; /* in Parameters.weights; statistics come after all trained parameters */
    bool is_table; /* an embedding table with a row for each id of a click log */
    /*
     * Only the rows for a batch's ids or tokens get a gradient; the optimizer keeps the other rows'
     * gradient at 0. A sparse parameter is the first of its layer.
     */
    bool is_sparse;
    float *staged; /* a statistic's new value from this update's passes, until it is committed */
    /*
     * If not 0: a factor on the group's learning rate, and a decoupled weight decay in addition to
     * the group's.
     */
    double rate_factor, own_decay;
    struct Parameter *average_of; /* set if this is another parameter's running average */
    bool is_base;                 /* permanently frozen: see Parameters.base */
    bool is_adapter;
    bool is_transposed; /* pretrained files store it as [inputs, outputs] */
    Adapter adapter;
    BaseMemory *memory; /* of a base parameter, whose `offset` is within this */
} Parameter;

/* A named run of parameters. Histograms and parameter groups work on whole layers. */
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
    size_t trained, statistics; /* counts of floats */
    bool failed;                /* a declaration ran out of memory */
    Arena arena;

    /* Under LoRA, the pretrained weights. They are in no flat buffer, layer or checkpoint, and each
     * gets its memory when it is loaded. */
    Parameter **base;
    size_t base_count, base_capacity;
    Label base_revision, base_hash;
    LoraConfig lora;

    Backend *backend;
    float *weights;    /* [trained + statistics] */
    float *gradients;  /* [trained] */
    float *staged;     /* [statistics] */
    uint16_t *working; /* [trained] in bf16 under mixed precision; otherwise NULL */
} Parameters;

/*
 * Starts a layer, to which later declarations belong. Under LoRA, it replaces a previous layer that
 * has no trained parameters.
 */
void parameters_begin_layer(Parameters *parameters, const char *name);
/* Returns NULL when out of memory, which parameters_allocate then reports. */
Parameter *parameters_declare(Parameters *parameters, const char *name, ParameterRole role,
                              size_t rows, size_t columns, Initializer initializer);

/*
 * Call after all other declarations. Gives each trained parameter, except sparse tables, a running
 * average called NAME.average.
 */
void parameters_declare_averages(Parameters *parameters);

/* Has base parameters of the same width share their memory, in this order. */
void parameters_join_base(Parameters *parameters, Parameter *const *parts, size_t count);
/* Gives up a base parameter's place in its memory, which is freed with its last user. */
void parameters_release_base(const Parameters *parameters, Parameter *parameter);

bool parameters_allocate(Parameters *parameters, Backend *backend, Error *error);
bool parameters_initialize(Parameters *parameters, uint64_t seed, Error *error);
bool parameters_initialize_one(Parameters *parameters, const Parameter *parameter, uint64_t seed,
                               Error *error);
void parameters_free(Parameters *parameters);

static inline size_t parameters_size(const Parameters *parameters)
{
    return parameters->trained + parameters->statistics;
}

/* Indexes all parameters: first those of the base, and then `items`. */
static inline Parameter *parameters_any(const Parameters *parameters, size_t index)
{
    return index < parameters->base_count ? parameters->base[index]
                                          : parameters->items[index - parameters->base_count];
}

/* Marks the working copies as stale. Call it when anything but an update changes the weights. */
void parameters_note_change(Parameters *parameters);

/*
 * Call these before and after the passes that compute one gradient. A `repeated` gradient keeps the
 * first one's statistics, and keeps the first one's gradients for parameters that no longer want
 * any.
 */
void parameters_begin_gradient(Parameters *parameters, bool repeated);
void parameters_end_gradient(Parameters *parameters);
/* parameters_end_gradient for one parameter: zeroes its gradient if no pass wrote to it. */
void parameters_end_one(const Parameters *parameters, Parameter *parameter);
/* Commits the batch-norm statistics of those passes. Otherwise the next gradient discards them. */
void parameters_commit_statistics(Parameters *parameters);
/*
 * Updates the running averages for update number `count`; call it after the commit. An average
 * covers about the last tenth of the run.
 */
void parameters_update_averages(Parameters *parameters, int64_t count);
/* Makes the layers use the running averages, or the weights again. */
void parameters_use_averages(Parameters *parameters, bool averaged);

#endif
