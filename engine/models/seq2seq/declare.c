/* The translation model's parameters, named as in PyTorch's nn.Transformer, except that queries,
 * keys and values have a matrix each. */
#include "engine/models/seq2seq/seq2seq.h"

typedef struct Builder {
    Parameters *parameters;
    size_t width, wide;
    Label prefix;
} Builder;

static Initializer xavier_uniform(size_t inputs, size_t outputs)
{
    return (Initializer){INIT_UNIFORM, sqrt(6 / (double)(inputs + outputs))};
}

static Linear linear(const Builder *b, const char *block, const char *name, size_t inputs,
                     size_t outputs)
{
    return linear_declare_from(
        b->parameters, text_label("%s%s%s", b->prefix.text, block, name).text, inputs, outputs,
        xavier_uniform(inputs, outputs), (Initializer){INIT_CONSTANT, 0});
}

static Norm norm(const Builder *b, const char *name)
{
    return norm_declare(b->parameters, text_label("%s%s", b->prefix.text, name).text, NORM_LAYER,
                        b->width);
}

static AttentionBlock attention(const Builder *b, const char *name, const char *norm_name)
{
    AttentionBlock block;
    Label inputs[3];
    for (size_t i = 0; i < 3; i++)
        inputs[i] = text_label("%s%s.%c_proj", b->prefix.text, name, "qkv"[i]);
    attention_declare_inputs(&block, b->parameters, inputs, b->width,
                             xavier_uniform(b->width, 3 * b->width));
    block.output = linear(b, name, ".out_proj", b->width, b->width);
    block.norm = norm(b, norm_name);
    return block;
}

static FeedForward feed_forward(const Builder *b, const char *norm_name)
{
    FeedForward block;
    block.expand = linear(b, "", "linear1", b->width, b->wide);
    block.project = linear(b, "", "linear2", b->wide, b->width);
    block.norm = norm(b, norm_name);
    return block;
}

static void begin_layer(Builder *b, const char *half, size_t index)
{
    b->prefix = text_label("%s.layers.%zu.", half, index);
    parameters_begin_layer(b->parameters, text_label("%s %zu", half, index + 1).text);
}

static void declare_layers(Seq2seq *s, Builder b, bool norm_first)
{
    for (size_t i = 0; i < s->layers; i++) {
        begin_layer(&b, "encoder", i);
        s->encoder[i].attention = attention(&b, "self_attn", "norm1");
        s->encoder[i].feed_forward = feed_forward(&b, "norm2");
    }
    s->encoder_norm =
        norm_declare(b.parameters, "encoder.norm", norm_first ? NORM_LAYER : NORM_NONE, b.width);
    for (size_t i = 0; i < s->layers; i++) {
        begin_layer(&b, "decoder", i);
        s->decoder[i].attention = attention(&b, "self_attn", "norm1");
        s->decoder[i].cross = attention(&b, "multihead_attn", "norm2");
        s->decoder[i].feed_forward = feed_forward(&b, "norm3");
    }
    s->decoder_norm =
        norm_declare(b.parameters, "decoder.norm", norm_first ? NORM_LAYER : NORM_NONE, b.width);
}

bool seq2seq_build(Model *model, const Recipe *recipe, const Source *source, Error *error)
{
    Parameters *parameters = &model->parameters;
    Seq2seq *s = model->structure = arena_alloc(&parameters->arena, 1, sizeof *s);
    if (!s)
        return error_memory(error);
    *s = (Seq2seq){recipe, (size_t)recipe->model.layers, .width = (size_t)recipe->model.width};
    s->positions = search_limit(source->shape.predicted);
    if (!(s->encoder = arena_alloc(&parameters->arena, s->layers, sizeof *s->encoder)) ||
        !(s->decoder = arena_alloc(&parameters->arena, s->layers, sizeof *s->decoder)) ||
        !(s->sinusoids = arena_alloc(&parameters->arena, s->positions, s->width * sizeof(float))))
        return error_memory(error);
    for (size_t i = 0; i < s->width; i++) {
        double pace = pow(10000, -(double)(i - i % 2) / (double)s->width);
        for (size_t position = 0; position < s->positions; position++)
            s->sinusoids[position * s->width + i] =
                (float)(i % 2 ? cos : sin)((double)position * pace);
    }
    parameters_begin_layer(parameters, "embeddings");
    s->words = embedding_declare(parameters, "embedding", source->shape.ids, s->width,
                                 1 / sqrt((double)s->width));
    declare_layers(s, (Builder){parameters, s->width, .wide = (size_t)recipe->model.feed_forward},
                   recipe->model.norm_first);
    model->parts[0].kind = PART_OF_TOKENS;
    model->summary = text_label("seq2seq %zu+%zux%zu", s->layers, s->layers, s->width);
    return true;
}
