/* Embeddings, and other reads and writes of a table's rows. */
#pragma once

#include "engine/backend/cuda/reduce.cuh"

static ANY_DEVICE size_t lookup_columns(const Lookup &l)
{
    return l.dense_columns + l.fields * l.width;
}

struct LookupForward {
    void *y;
    const float *dense;
    const void *table;
    Lookup l;

    template <int N> __device__ void operator()(At<N> at) const
    {
        size_t row = at.index / lookup_columns(l), column = at.index % lookup_columns(l),
               past = column - l.dense_columns;
        store(y, at.index,
              column < l.dense_columns
                  ? load<N>(dense, row * l.dense_columns + column)
                  : load_weights<N>(table,
                                    static_cast<size_t>(l.ids[row * l.fields + past / l.width]) *
                                            l.width +
                                        past % l.width,
                                    l.table_dtype),
              l.dtype);
    }
};

static void cuda_lookup_forward(Backend *backend, void *y, const float *dense, const void *table,
                                const Lookup *l)
{
    Cuda *cuda = cuda_of(backend);
    for_each(cuda,
             can_vectorize(cuda, FAST_LOOKUP, {y, dense, table}, {l->dense_columns, l->width}),
             l->rows * lookup_columns(*l), LookupForward{y, dense, table, *l});
}

/*
 * The gradient is summed in two rounds, so that an id which appears in every row is not summed
 * serially. The rows are cut into chunks of 32. The first row of a chunk with a given id is that
 * id's leader in the chunk.
 */
struct ChunkSums {
    int32_t *leaders; /* [fields, rows]: a leader's id, and -1 for the other rows */
    float *sums; /* [fields, rows, width]: for a leader, the sum over its id's rows in the chunk */
};

/* A warp takes 32 packs of one row of one field. */
struct LookupTask {
    size_t field, row, column;
};

static ANY_DEVICE size_t lookup_tasks(const Lookup &l, size_t pack)
{
    return l.fields * l.rows * CEIL_DIV(l.width, WARP * pack);
}

static __device__ LookupTask lookup_task(const Lookup &l, size_t pack, size_t task)
{
    size_t slabs = CEIL_DIV(l.width, WARP * pack);
    return {task / slabs / l.rows, task / slabs % l.rows,
            (task % slabs * WARP + threadIdx.x % WARP) * pack};
}

/* Returns a mask with a bit for each row of the chunk that has `id`. */
static __device__ unsigned rows_with(int32_t id, const int32_t *ids, size_t stride, size_t first,
                                     size_t rows)
{
    size_t row = first + threadIdx.x % WARP;
    return __ballot_sync(ALL_LANES, row < rows && ids[row * stride] == id);
}

static __device__ size_t lowest_bit(unsigned bits)
{
    return static_cast<size_t>(__ffs(static_cast<int>(bits)) - 1);
}

template <int N> static __global__ void sum_chunks(ChunkSums chunks, const void *gradient, Lookup l)
{
    FOR_ROWS (task, lookup_tasks(l, N)) {
        LookupTask t = lookup_task(l, N, task);
        size_t first = t.row / WARP * WARP, use = t.field * l.rows + t.row;
        int32_t id = l.ids[t.row * l.fields + t.field];
        unsigned found = rows_with(id, l.ids + t.field, l.fields, first, l.rows);
        bool leads = first + lowest_bit(found) == t.row;
        if (t.column == 0)
            chunks.leaders[use] = leads ? id : -1;
        if (!leads || t.column >= l.width)
            continue;
        Pack<N> sum = {};
        for (; found; found &= found - 1)
            add_to(sum, load<N>(gradient,
                                (first + lowest_bit(found)) * lookup_columns(l) + l.dense_columns +
                                    t.field * l.width + t.column,
                                l.dtype));
        store(chunks.sums, use * l.width + t.column, sum);
    }
}

/* The first leader of each id adds up the sums of all that id's leaders, in order. */
template <int N>
static __global__ void join_chunks(float *table_gradient, ChunkSums chunks, Lookup l)
{
    FOR_ROWS (task, lookup_tasks(l, N)) {
        LookupTask t = lookup_task(l, N, task);
        const int32_t *leaders = chunks.leaders + t.field * l.rows;
        int32_t id = leaders[t.row];
        bool is_first = id >= 0;
        Pack<N> sum = {};
        for (size_t first = 0; is_first && first < l.rows; first += WARP) {
            unsigned found = rows_with(id, leaders, 1, first, l.rows);
            size_t row = first + lowest_bit(found);
            is_first = !found || row >= t.row;
            if (found && is_first && t.column < l.width)
                add_to(sum, load<N>(chunks.sums, (t.field * l.rows + row) * l.width + t.column));
        }
        if (!is_first || t.column >= l.width)
            continue;
        size_t at = static_cast<size_t>(id) * l.width + t.column;
        add_to(sum, load<N>(table_gradient, at));
        store(table_gradient, at, sum);
    }
}

static void cuda_lookup_backward(Backend *backend, float *table_gradient, const void *gradient,
                                 const Lookup *l)
{
    Cuda *cuda = cuda_of(backend);
    ChunkSums chunks = {scratch_for<int32_t>(cuda, &cuda->totals, l->rows * l->fields),
                        scratch_for<float>(cuda, &cuda->partials, l->rows * l->fields * l->width)};
    bool wide =
        can_vectorize(cuda, FAST_LOOKUP, {table_gradient, gradient}, {l->dense_columns, l->width});
    unsigned blocks = blocks_for(lookup_tasks(*l, wide ? WIDE : 1), WARPS);
    LAUNCH(cuda, wide ? sum_chunks<WIDE> : sum_chunks<1>, blocks, chunks, gradient, *l);
    LAUNCH(cuda, wide ? join_chunks<WIDE> : join_chunks<1>, blocks, table_gradient, chunks, *l);
}

struct PutRows {
    float *table;
    RowWrite w;

    template <int N> __device__ void operator()(At<N> at) const
    {
        size_t row = at.index / w.width;
        Pack<N> values = w.values ? load<N>(w.values, at.index) : Pack<N>{};
        if (w.scales) {
            Pack<N> steps = load<N>(w.steps, at.index);
            FOR_PACK (j)
                values[j] += w.scales[row] * steps[j];
        }
        store(table, static_cast<size_t>(w.ids[row]) * w.width + at.index % w.width, values);
    }
};

static void cuda_put_rows(Backend *backend, float *table, const RowWrite *w)
{
    Cuda *cuda = cuda_of(backend);
    for_each(cuda, can_vectorize(cuda, FAST_LOOKUP, {table, w->values, w->steps}, {w->width}),
             w->count * w->width, PutRows{table, *w});
}
