/* A model, and the table of functions that defines a model family. */
#ifndef STOKER_MODELS_MODEL_H
#define STOKER_MODELS_MODEL_H

#include "engine/data/source.h"
#include "engine/nn/onnx_layers.h"
#include "engine/recipe/recipe.h"

enum { MOST_LOSS_PARTS = 8 };

typedef struct Model Model;

/* Beam search settings. A finished hypothesis scores log probability / length^length_penalty. */
typedef struct Search {
    size_t beam;
    double length_penalty;
} Search;

/* The most tokens in the translation of a source with `source_tokens` tokens. */
static inline size_t search_limit(size_t source_tokens)
{
    return 2 * source_tokens + 10;
}

/* Rows of `stride` numbers: a count of tokens, then the tokens. */
typedef struct Translations {
    int32_t *rows;
    size_t stride;
} Translations;

/* Prompts for a language model to continue. */
typedef struct GenerationRequest {
    size_t count;
    const Buffer *prompts; /* [count] of int32_t, none empty */
    Buffer *replies;       /* [count]: new tokens are appended, without the stop token */
    size_t most_tokens;    /* of a reply */
    double temperature;    /* 0 is greedy decoding */
    uint64_t key;
    /* Optional. It is called whenever the replies grow, and returns false to stop generating. */
    bool (*on_tokens)(void *context);
    void *context;
} GenerationRequest;

typedef enum ExportFormat { EXPORT_MERGED, EXPORT_PEFT, EXPORT_GGUF } ExportFormat;

typedef struct ModelFamily {
    Kind kind;
    /* Declares the parameters and sets `structure` and `summary`. */
    bool (*build)(Model *model, const Recipe *recipe, const Source *source, Error *error);
    /* [rows, model->outputs]: logits, or standardised values. */
    Tensor *(*predict)(const Model *model, Tape *tape, const Batch *batch);
    /* Records the loss of `outputs` on the tape: each of its terms, if there are several. */
    void (*loss)(const Model *model, Tape *tape, const Batch *batch, Tensor *outputs);
    void *context; /* of a family that a program has supplied */
    /*
     * For a run with no recipe: sets *is_own to whether `pretrained` belongs to this family. May be
     * NULL.
     */
    bool (*recognise)(const char *pretrained, bool *is_own, Error *error);
    /*
     * The rest may be NULL. `import` sets all weights from model.pretrained, and adds notes to the
     * source. `export` writes the model in the standard format for its family, and may change the
     * weights.
     */
    bool (*import)(Model *model, Source *source, Error *error);
    bool (*export)(Model *model, const Source *source, const char *folder, Error *error);
    bool (*translate)(const Model *model, Tape *tape, const Batch *batch, Search search,
                      Translations translations, Error *error);
    /* For a new run: changes the source's config where model.pretrained's weights contradict it,
     * and then sets `changed`, so that the model is built again. */
    bool (*correct_config)(Model *model, Source *source, bool *changed, Error *error);
    /* Loads Parameters.base. `import` then sets only the rest. */
    bool (*load_base)(Model *model, Source *source, Error *error);
    /* Floats that a training pass holds for each token. */
    size_t (*token_floats)(const Model *model, bool recomputes);
    bool (*generate)(const Model *model, Tape *tape, const Source *source,
                     const GenerationRequest *request, Error *error);
    /*
     * Replaces `export` for a family with several formats. For GGUF, `path` is a file. It may add
     * warnings to the source.
     */
    bool (*export_as)(Model *model, Source *source, const char *path, ExportFormat format,
                      DType dtype, Error *error);
    /* `predict`, as nodes of a graph. */
    OnnxValue (*to_onnx)(const Model *model, OnnxNet net, const OnnxBatch *batch);
    /* Sets the recipe's defaults that depend on the data. */
    bool (*fill_data_defaults)(Recipe *recipe, const Source *source, Error *error);
} ModelFamily;

typedef enum PartKind {
    PART_OF_EXAMPLES, /* the mean over examples */
    PART_OF_TOKENS,   /* the mean over predicted tokens; at most one such term, with weight 1 */
    PART_OF_TABLES,   /* this and the next are L2 penalties, which validation leaves out */
    PART_OF_NET,
} PartKind;

/* The loss is a weighted sum of terms, called parts. A single part needs no name. */
typedef struct LossPart {
    char name[48];
    double weight;
    PartKind kind;
} LossPart;

struct Model {
    const ModelFamily *family;
    Parameters parameters;
    void *structure;     /* the family's own struct, in the parameters' arena */
    Criterion criterion; /* from the recipe */
    LossPart parts[MOST_LOSS_PARTS];
    size_t part_count;
    size_t classes;  /* 0 for regression */
    size_t outputs;  /* two classes have one output under binary cross-entropy */
    bool recomputes; /* activation checkpointing: set by train.recompute, or when memory is short */
    Label summary;   /* "mlp 784-512-256-10" */
};

/* The row for model.kind = "program". It has no functions: a program supplies those. */
extern const ModelFamily program_family;
/* The sources whose examples are rows of numbers, for a family's Kind. */
extern const Kind *const dense_sources[];

/* Calls the family's `fill_data_defaults`. For training, call it before model_build. */
bool model_fill_data_defaults(Recipe *recipe, const Source *source, Error *error);
/*
 * Declares the model's parameters for this data, without allocating the weights. `supplied` is a
 * program's own family, or NULL. Free the model even on failure.
 */
bool model_build(Model *model, const Recipe *recipe, const ModelFamily *supplied,
                 const Source *source, Error *error);
/* Applies the recipe's loss settings that may change during a run. */
bool model_configure(Model *model, const Recipe *recipe, const Task *task, Error *error);
/* About how many floats a training pass holds for each example. */
size_t model_activations(const Model *model, const BatchShape *shape);
void model_free(Model *model);

/* For the `fill_defaults` of a transformer: its layers, width, heads and feed-forward. */
void model_default_transformer_size(Recipe *recipe);

/* The `loss` of a family that compares its outputs with the batch's targets. */
void model_supervised_loss(const Model *model, Tape *tape, const Batch *batch, Tensor *outputs);

/* The tokens that the batch should predict, packed into one column. */
Tensor *model_answers(Tape *tape, const Batch *batch);

#endif
