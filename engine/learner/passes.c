/* A learner's passes over its batch, and their results. */
#include "engine/base/machine.h"
#include "engine/learner/data_parallel.h"
#include "engine/learner/learner.h"
#include "engine/nn/penalty.h"

static void weigh_batch(Learner *learner)
{
    learner->tokens = batch_count(&learner->batch);
    learner->weight = learner->class_weights ? 0 : (double)learner->batch.rows;
    for (size_t row = 0; learner->class_weights && row < learner->batch.rows; row++)
        learner->weight += learner->class_weights[(size_t)learner->batch.targets[row]];
}

static bool forward(Learner *learner, const Batch *micro, Pass pass, bool labelled, Error *error)
{
    const Model *model = &learner->model;
    pass.batch_weight = pass.is_padding ? INFINITY : learner->weight;
    pass.losses = learner->device_parts + pass.first_row;
    pass.part_stride = learner->capacity;
    pass.predicted_tokens = pass.is_padding ? INFINITY : (double)learner->tokens.predicted;
    pass.token_losses = learner->device_token_results;
    pass.token_nll_and_hits = pass.token_losses + learner->tokens.predicted;
    tape_begin(&learner->tape, pass);
    Tensor *outputs = cast_forward(&learner->tape,
                                   model->family->predict(model, &learner->tape, micro), FLOAT_32);
    if (!outputs)
        return tape_check(&learner->tape, error) &&
               error_failed(error,
                            "the model did not make the calls that it made when it was built");
    learner->backend->ops->copy(learner->backend,
                                learner->device_outputs + pass.first_row * model->outputs,
                                outputs->data, tensor_count(outputs) * sizeof(float));
    if (labelled)
        model->family->loss(model, &learner->tape, micro, outputs);
    return true;
}

/* ranks_all_gather needs the results of other ranks' rows to be 0. */
static void clear_results(Learner *learner, size_t first_row, const Batch *micro)
{
    Backend *backend = learner->backend;
    size_t outputs = learner->model.outputs, first = micro->before.predicted,
           tokens = batch_count(micro).predicted * sizeof(float);
    if (!learner->ranks)
        return;
    for (size_t part = 0; part < learner->model.part_count; part++)
        backend->ops->zero(backend, learner->device_parts + part * learner->capacity + first_row,
                           micro->rows * sizeof(float));
    backend->ops->zero(backend, learner->device_outputs + first_row * outputs,
                       micro->rows * outputs * sizeof(float));
    backend->ops->zero(backend, learner->device_token_results + first, tokens);
    backend->ops->zero(
        backend, learner->device_token_results + learner->tokens.predicted + 2 * first, 2 * tokens);
}

static bool gather_results(Learner *learner, Error *error)
{
    size_t bytes = learner->batch.rows * sizeof(float);
    ranks_all_gather(learner->ranks, learner->outputs, bytes * learner->model.outputs);
    for (size_t part = 0; part < learner->model.part_count; part++)
        if (learner->model.parts[part].kind == PART_OF_EXAMPLES)
            ranks_all_gather(learner->ranks, learner->parts + part * learner->capacity, bytes);
    ranks_all_gather(learner->ranks, learner->token_results,
                     3 * learner->tokens.predicted * sizeof(float));
    return ranks_wait(learner->ranks, error);
}

static void request_results(Learner *learner)
{
    Backend *backend = learner->backend;
    const Model *model = &learner->model;
    size_t bytes = learner->batch.rows * sizeof(float);
    backend->ops->download_async(backend, learner->outputs, learner->device_outputs,
                                 bytes * model->outputs);
    for (size_t part = 0, at = 0; part < model->part_count; part++, at += learner->capacity)
        if (model->parts[part].kind == PART_OF_EXAMPLES)
            backend->ops->download_async(backend, learner->parts + at, learner->device_parts + at,
                                         bytes);
    backend->ops->download_async(backend, learner->token_results, learner->device_token_results,
                                 3 * learner->tokens.predicted * sizeof(float));
}

static TokenSums sum_tokens(const float *results, size_t count)
{
    TokenSums sums = {.count = (double)count};
    for (size_t i = 0; i < count; i++) {
        sums.loss += results[i];
        sums.nll += results[count + 2 * i];
        sums.hits += results[count + 2 * i + 1];
    }
    return sums;
}

bool learner_collect(Learner *learner, Error *error)
{
    const Model *model = &learner->model;
    learner->backend->ops->wait(learner->backend);
    if (!gather_results(learner, error))
        return false;
    learner->token_sums = sum_tokens(learner->token_results, learner->tokens.predicted);
    memset(learner->losses, 0, learner->batch.rows * sizeof(float));
    for (size_t part = 0; part < model->part_count; part++)
        for (size_t row = 0; row < learner->batch.rows; row++)
            learner->losses[row] +=
                (float)model->parts[part].weight * learner->parts[part * learner->capacity + row];
    return tape_check(&learner->tape, error);
}

static void regularise(Learner *learner, bool repeated)
{
    const Model *model = &learner->model;
    for (size_t i = 0; i < model->part_count; i++) {
        const LossPart *part = &model->parts[i];
        if (part->kind < PART_OF_TABLES)
            continue;
        penalty_add_gradient(&model->parameters, part->kind == PART_OF_TABLES, part->weight);
        if (!repeated)
            learner->penalties[part->kind == PART_OF_NET] =
                penalty_value(&model->parameters, part->kind == PART_OF_TABLES, part->weight);
    }
}

/* The forward and backward pass of this rank's part of a micro-batch. */
static bool forward_backward(Learner *learner, Range rows, Pass pass, Error *error)
{
    Range own = data_parallel_rows(learner->ranks, &learner->batch, rows);
    pass.is_padding = !own.count;
    pass.first_row = own.count ? own.offset : rows.offset;
    learner->own_rows += own.count;
    Batch micro = batch_slice(&learner->batch, pass.first_row, MAX(own.count, 1));
    double began = machine_clock() - (learner->ranks ? learner->ranks->waited : 0);
    if (!forward(learner, &micro, pass, true, error))
        return false;
    learner->forward_seconds +=
        machine_clock() - (learner->ranks ? learner->ranks->waited : 0) - began;
    if (pass.is_padding)
        clear_results(learner, pass.first_row, &micro);
    if (learner->ranks && rows.offset + rows.count == learner->batch.rows)
        data_parallel_backward(&learner->tape, &learner->model.parameters, learner->sharding);
    else
        tape_backward(&learner->tape);
    return tape_check(&learner->tape, error);
}

bool learner_gradient(Learner *learner, uint64_t dropout_key, bool repeated, Error *error)
{
    const Recipe *recipe = learner->source.recipe;
    size_t all = learner->batch.rows;
    size_t rows = recipe->train.batch_tokens ? CEIL_DIV(all, (size_t)recipe->train.accumulate)
                                             : learner->micro_rows;
    Pass pass = {.training = true,
                 .dropout_key = dropout_key,
                 .repeated = repeated,
                 .ranks = learner->ranks,
                 .dtype = backend_dtype(learner->backend)};
    weigh_batch(learner);
    clear_results(learner, 0, &learner->batch);
    learner->own_rows = 0;
    parameters_begin_gradient(&learner->model.parameters, repeated);
    for (size_t first = 0; first < all; first += rows) {
        if (first) /* a GPU then has a graph for each shape of a pass, not for each combination */
            learner->backend->ops->flush(learner->backend);
        if (!forward_backward(learner, (Range){first, MIN(rows, all - first)}, pass, error))
            return false;
    }
    if (!ranks_wait(learner->ranks, error))
        return false;
    parameters_end_gradient(&learner->model.parameters);
    regularise(learner, repeated);
    if (!repeated)
        request_results(learner);
    return tape_check(&learner->tape, error);
}

static double batch_mean(const Learner *learner, const float *losses)
{
    double total = 0;
    for (size_t row = 0; row < learner->batch.rows; row++)
        total += losses[row];
    return total / learner->weight;
}

static double token_mean(const Learner *learner)
{
    return learner->token_sums.loss / fmax(learner->token_sums.count, 1);
}

double learner_loss(const Learner *learner)
{
    return batch_mean(learner, learner->losses) + token_mean(learner) + learner->penalties[0] +
           learner->penalties[1];
}

double learner_part(const Learner *learner, size_t part)
{
    PartKind kind = learner->model.parts[part].kind;
    if (kind >= PART_OF_TABLES)
        return learner->penalties[kind == PART_OF_NET];
    return kind == PART_OF_TOKENS ? token_mean(learner)
                                  : batch_mean(learner, learner->parts + part * learner->capacity);
}

double learner_row_loss(const Learner *learner, size_t row, size_t *token)
{
    size_t count = learner->batch.shape.predicted ? learner->batch.lengths[row].predicted : 0;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += learner->token_results[(*token)++];
    return learner->losses[row] + total / (double)MAX(count, 1);
}

bool learner_forward(Learner *learner, bool labelled, Error *error)
{
    learner->penalties[0] = learner->penalties[1] = 0;
    if (labelled)
        weigh_batch(learner);
    clear_results(learner, 0, &learner->batch);
    Range own =
        data_parallel_rows(learner->ranks, &learner->batch, (Range){0, learner->batch.rows});
    size_t rows = learner_eval_micro_rows(learner), end = own.offset + own.count;
    bool ok = true;
    parameters_use_averages(&learner->model.parameters, true);
    for (size_t first = own.offset; ok && first < end; first += rows) {
        Batch micro = batch_slice(&learner->batch, first, MIN(rows, end - first));
        ok = forward(learner, &micro, (Pass){.first_row = first}, labelled, error);
    }
    parameters_use_averages(&learner->model.parameters, false);
    if (!ok)
        return false;
    request_results(learner);
    return learner_collect(learner, error);
}

bool learner_take(Learner *learner, const Split *split, size_t first, Error *error)
{
    Batch *batch = &learner->batch;
    batch->epoch = 0;
    learner->batch_update = 0;
    batch->rows = MIN(EVAL_BATCH_ROWS, split->rows - first);
    for (size_t row = 0; row < batch->rows; row++)
        batch->examples[row] = first + row;
    return source_fill(&learner->source, split, batch, error);
}

bool learner_infer(Learner *learner, const Split *split, size_t first, bool labelled, Error *error)
{
    return learner_take(learner, split, first, error) && learner_forward(learner, labelled, error);
}

bool learner_translate(Learner *learner, Error *error)
{
    const EvalSettings *settings = &learner->source.recipe->eval;
    Translations *translations = &learner->translations;
    translations->stride = 1 + search_limit(learner->source.shape.predicted);
    size_t bytes = translations->stride * sizeof(int32_t);
    if (!translations->rows && !(translations->rows = memory_array(EVAL_BATCH_ROWS, bytes, error)))
        return false;
    memset(translations->rows, 0, learner->batch.rows * bytes);
    Range own =
        data_parallel_rows(learner->ranks, &learner->batch, (Range){0, learner->batch.rows});
    Batch micro = batch_slice(&learner->batch, own.offset, own.count);
    if (!learner->model.family->translate(
            &learner->model, &learner->tape, &micro,
            (Search){(size_t)settings->beam, settings->length_penalty},
            (Translations){translations->rows + own.offset * translations->stride,
                           translations->stride},
            error))
        return false;
    ranks_all_gather(learner->ranks, translations->rows, learner->batch.rows * bytes);
    return ranks_wait(learner->ranks, error);
}

bool learner_decode(const Learner *learner, size_t row, Buffer *text, Error *error)
{
    const int32_t *hypothesis = learner->translations.rows + row * learner->translations.stride;
    buffer_truncate(text, 0);
    learner->source.kind->decode(&learner->source, hypothesis + 1, (size_t)hypothesis[0], text);
    return !text->failed || error_memory(error);
}
