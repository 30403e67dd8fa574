/* Embeddings, and other gathers of rows. */
#include "engine/nn/layers.h"

Embedding embedding_declare(Parameters *parameters, const char *name, size_t ids, size_t width,
                            double deviation)
{
    return (Embedding){parameters_declare(parameters, text_label("%s.weight", name).text,
                                          ROLE_MATRIX, ids, width,
                                          (Initializer){INIT_NORMAL, deviation})};
}

typedef struct EmbeddingStep {
    TapeStep step;
    Tensor *table;
    Lookup lookup;
} EmbeddingStep;

/* Gradients are summed in fp32, even when the table is a bf16 activation. */
static void embedding_backward(Tape *tape, const TapeStep *step)
{
    const EmbeddingStep *s = (const EmbeddingStep *)step;
    Backend *backend = tape->backend;
    Tensor *table = s->table,
           wide = {.rows = table->rows, .columns = table->columns, .wants_gradient = true};
    float *sums = tape_accumulator(tape, table->dtype == FLOAT_32 ? table : &wide);
    if (sums)
        backend->ops->lookup_backward(backend, sums, step->output->gradient, &s->lookup);
    void *rounded = wide.gradient ? tape_bytes(tape, tensor_bytes(table)) : NULL;
    if (!rounded)
        return;
    backend->ops->convert(backend, rounded, table->dtype, sums, FLOAT_32, tensor_count(table));
    tape_add_gradient(tape, table, rounded);
}

Tensor *embedding_forward(Tape *tape, const Embedding *embedding, Tensor *dense, const int32_t *ids,
                          size_t fields)
{
    if (!(dense = cast_forward(tape, dense, FLOAT_32)))
        return NULL;
    Tensor *table = &embedding->table->tensor;
    Lookup lookup = {dense->rows,
                     dense->columns,
                     fields,
                     table->columns,
                     tape_upload(tape, ids, dense->rows * fields * sizeof *ids),
                     table->dtype,
                     FLOAT_32};
    Tensor *y = tape_tensor(tape, dense->rows, dense->columns + fields * table->columns);
    if (!y)
        return NULL;
    tape->backend->ops->lookup_forward(tape->backend, y->data, dense->data, table->data, &lookup);
    EmbeddingStep step = {{embedding_backward, y, .owner = embedding->table}, table, lookup};
    return tape_record(tape, &step.step, sizeof step, false);
}

Selection selection_upload(Tape *tape, const int32_t *rows, size_t count, size_t first_row)
{
    return (Selection){rows ? tape_upload(tape, rows, count * sizeof *rows) : NULL, count,
                       first_row};
}

Selection selection_of_tokens(Tape *tape, const int32_t *rows, size_t count, size_t first_row)
{
    size_t all = tape_token_rows(tape, count);
    if (!rows || all == count)
        return selection_upload(tape, rows, count, first_row);
    int32_t *padded = tape_host(tape, all, sizeof *padded);
    return selection_upload(tape, padded ? memcpy(padded, rows, count * sizeof *rows) : NULL, all,
                            first_row);
}

static Tensor *select_rows(Tape *tape, Tensor *x, const Parameter *owner, Selection selection,
                           DType dtype)
{
    Tensor *y = tape_tensor_in(tape, selection.count, x->columns, dtype);
    if (!y)
        return NULL;
    y->first_row = selection.first_row;
    Lookup lookup = {selection.count, 0, 1, x->columns, selection.rows, x->dtype, dtype};
    tape->backend->ops->lookup_forward(tape->backend, y->data, NULL, x->data, &lookup);
    EmbeddingStep step = {{embedding_backward, y, .owner = owner}, x, lookup};
    return tape_record(tape, &step.step, sizeof step, x->wants_gradient);
}

Tensor *select_forward(Tape *tape, Tensor *x, Selection selection)
{
    return x ? select_rows(tape, x, NULL, selection, x->dtype) : NULL;
}

Tensor *embedding_select(Tape *tape, const Embedding *embedding, Selection ids, DType dtype)
{
    return select_rows(tape, &embedding->table->tensor, embedding->table, ids, dtype);
}
