/* Every operation, on every back end and set of kernels that there is here: gradients against
 * finite differences, and the rest against plain double-precision references. */
#include <assert.h>

#include "engine/backend/comparison.h"
#include "engine/backend/gpu.h"
#include "engine/backend/pip_library.h"
#include "engine/base/file.h"
#include "engine/base/random.h"
#include "engine/nn/transformer.h"
#include "t/support/test.h"

enum { ROWS = 7, INPUTS = 19, WIDTH = 37, CLASSES = 5, FIELDS = 2, IDS = 6, VECTOR = 3 };

/* input, embedding, linear, norm, activation and dropout, attention, residual, linear, loss */
typedef struct Shape {
    Activation activation;
    NormKind norm;
    double dropout;
    bool residual;
    LossKind loss;
    float smoothing; /* with class weights */
    bool attends, gates;
} Shape;

typedef struct Net {
    Shape shape;
    Parameters parameters;
    Tape tape;
    Embedding embedding;
    Linear first, second, last;
    Norm norm;
    float *losses;
} Net;

static void with_each_backend_in(Precision precision, void (*check)(Backend *backend))
{
    static const char *const sets[] = {"portable", "avx2", "avx512"};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        setenv("STOKER_KERNELS", sets[i], 1);
        Backend *backend = backend_open("cpu", precision, 2, &error);
        assert_true(backend || i > 0);
        if (backend)
            check(backend);
        else
            print_message("# this processor has no %s\n", sets[i]);
        backend_close(backend);
    }
    unsetenv("STOKER_KERNELS");
    /* A real GPU, if there is one; then the emulation, in both orders of its threads. */
    Path emulation = test_emulation();
    for (int i = 0; i < (path_exists(emulation.text) ? 3 : 1); i++) {
        setenv("STOKER_CUDA_MODULE", i ? emulation.text : "", 1);
        if (i == 2)
            setenv("EMULATION_REVERSED", "1", 1);
        if (!i && !gpu_count(&error))
            continue;
        Backend *backend = gpu_open_unchecked(0, precision, &error);
        SUCCEEDS(backend);
        assert(backend);
        check(backend);
        SUCCEEDS(backend->ops->check(backend, &error));
        backend_close(backend);
    }
    unsetenv("EMULATION_REVERSED");
}

static void with_each_backend(void (*check)(Backend *backend))
{
    with_each_backend_in(PRECISION_FP32, check);
}

static double net_loss(Net *net)
{
    const Shape *shape = &net->shape;
    float inputs[ROWS * INPUTS], targets[ROWS * CLASSES], losses[ROWS];
    int32_t ids[ROWS * FIELDS];
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        inputs[i] = (float)random_normal(1, i);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = (int32_t)(i % FIELDS * IDS / FIELDS + random_bits(2, i) % (IDS / FIELDS));
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        targets[i] =
            shape->loss >= LOSS_MSE
                ? (float)random_normal(3, i)
                : (float)(random_bits(3, i) % (shape->loss == LOSS_CROSS_ENTROPY ? CLASSES : 2));

    Tape *tape = &net->tape;
    parameters_begin_gradient(&net->parameters, false);
    tape_begin(
        tape,
        (Pass){.training = true, .dropout_key = 9, .batch_weight = ROWS, .losses = net->losses});
    Tensor *x = embedding_forward(tape, &net->embedding, tape_input(tape, inputs, ROWS, INPUTS),
                                  ids, FIELDS);
    x = linear_forward(tape, &net->first, x, shape->activation, shape->dropout);
    Tensor *y =
        norm_forward(tape, &net->norm, linear_forward(tape, &net->second, x, ACTIVATION_NONE, 0));
    y = activation_forward(tape, y, shape->activation, shape->dropout);
    if (shape->attends) {
        Sequences sequences =
            sequences_upload(tape, (AttentionSpan[]){{0, 3, 0, 4}, {3, 4, 4, 3}}, 2, false);
        Tensor *keys = linear_forward(tape, &net->second, y, ACTIVATION_NONE, 0);
        Tensor *values = add_forward(tape, x, y);
        y = attention_forward(tape, add_forward(tape, y, y), keys, values, &sequences, 1,
                              shape->dropout);
    }
    y = shape->gates
            ? gate_forward(tape, linear_forward(tape, &net->second, y, ACTIVATION_NONE, 0), y)
            : y;
    y = shape->residual ? add_forward(tape, x, y) : y;
    Criterion criterion = {
        shape->loss, shape->smoothing,
        shape->smoothing > 0
            ? tape_upload(tape, (float[CLASSES]){0.5F, 2, 1, 3, 0.2F}, CLASSES * sizeof(float))
            : NULL};
    loss_forward(tape, &criterion, linear_forward(tape, &net->last, y, ACTIVATION_NONE, 0),
                 tape_input(tape, targets, ROWS, CLASSES), 0, 1);
    tape_backward(tape);
    parameters_end_gradient(&net->parameters);
    SUCCEEDS(tape_check(tape, &error));
    tape->backend->ops->download(tape->backend, losses, net->losses, sizeof losses);
    double total = 0;
    for (size_t i = 0; i < ROWS; i++)
        total += losses[i];
    return total / ROWS;
}

static double loss_with(Net *net, size_t index, float weight)
{
    Backend *backend = net->tape.backend;
    backend->ops->upload(backend, net->parameters.weights + index, &weight, sizeof weight);
    return net_loss(net);
}

/* A finite difference across a kink of ReLU or L1 is meaningless. It shows as a large second
 * difference, and is skipped.
 */
static void check_parameter(Net *net, const Parameter *parameter, const float *weights,
                            const float *gradients)
{
    const float step = 2e-3F;
    size_t count = tensor_count(&parameter->tensor), tried = 0, checked = 0;
    for (size_t i = parameter->offset; i < parameter->offset + count;
         i += 1 + count / (net->tape.backend->asynchronous ? 2 : 24), tried++) {
        double above = loss_with(net, i, weights[i] + step),
               below = loss_with(net, i, weights[i] - step);
        double middle = loss_with(net, i, weights[i]);
        bool kinked = net->shape.activation == ACTIVATION_RELU || net->shape.loss == LOSS_L1;
        if (kinked && fabs(above + below - 2 * middle) / step > 2e-3)
            continue;
        CLOSE(gradients[i], (above - below) / (2 * step), kinked ? 1.2e-3 : 2e-4);
        checked++;
    }
    assert_true(checked * 4 >= tried * (net->tape.backend->asynchronous ? 2 : 3));
}

static void check_shape(Backend *backend, Shape shape)
{
    Net net = {shape, .tape.backend = backend, .losses = backend_floats(backend, ROWS, &error)};
    Parameters *parameters = &net.parameters;
    parameters_begin_layer(parameters, "all");
    net.embedding = embedding_declare(parameters, "embedding", IDS, VECTOR, 1);
    net.first = linear_declare(parameters, "first", INPUTS + FIELDS * VECTOR, WIDTH);
    if (shape.residual)
        net.first.scales =
            parameters_declare(parameters, "scales", ROLE_VECTOR, 1, INPUTS + FIELDS * VECTOR,
                               (Initializer){INIT_CONSTANT, 1});
    net.second = linear_declare(parameters, "second", WIDTH, WIDTH);
    net.norm = norm_declare(parameters, "norm", shape.norm, WIDTH);
    net.last = linear_declare(parameters, "last", WIDTH, CLASSES);
    SUCCEEDS(parameters_allocate(parameters, backend, &error) &&
             parameters_initialize(parameters, 1, &error));

    float weights[4096], gradients[4096];
    size_t bytes = parameters->trained * sizeof(float);
    backend->ops->download(backend, weights, parameters->weights, bytes);
    for (size_t i = 0; i < parameters->trained; i++)
        weights[i] +=
            0.1F * (float)random_normal(4, i); /* gains of 1 and shifts of 0 would hide mistakes */
    backend->ops->upload(backend, parameters->weights, weights, bytes);
    net_loss(&net);
    backend->ops->download(backend, gradients, parameters->gradients, bytes);
    for (size_t i = 0; i < parameters->count; i++)
        if (parameters->items[i]->role != ROLE_STATISTIC)
            check_parameter(&net, parameters->items[i], weights, gradients);
    backend->ops->release(backend, net.losses);
    tape_free(&net.tape);
    parameters_free(parameters);
}

static void check_gradients(Backend *backend)
{
    static const Shape shapes[] = {
        {ACTIVATION_NONE, NORM_NONE, .loss = LOSS_MSE},
        {ACTIVATION_RELU, NORM_NONE, 0.3, true, .loss = LOSS_CROSS_ENTROPY},
        {ACTIVATION_GELU, NORM_LAYER, 0.3, true, .loss = LOSS_BINARY_CROSS_ENTROPY},
        {ACTIVATION_TANH, NORM_BATCH, 0, false, LOSS_CROSS_ENTROPY, .smoothing = 0.2F},
        {ACTIVATION_TANH, NORM_NONE, 0.2, true, .loss = LOSS_L1},
        {ACTIVATION_TANH, NORM_NONE, 0, false, LOSS_BINARY_CROSS_ENTROPY, .smoothing = 0.2F},
        {ACTIVATION_TANH, NORM_NONE, 0.3, true, LOSS_MSE, .attends = true},
        {ACTIVATION_GELU_TANH, NORM_RMS, 0, true, LOSS_MSE, .gates = true},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        check_shape(backend, shapes[i]);
}

TEST(gradients_match_finite_differences)
{
    with_each_backend(check_gradients);
}

static float *random_floats(Backend *backend, float *host, size_t count, uint64_t key)
{
    for (size_t i = 0; i < count; i++)
        host[i] = (float)random_normal(key, i);
    float *device = backend_floats(backend, count, &error);
    backend->ops->upload(backend, device, host, count * sizeof *host);
    return device;
}

static void check_matmuls(Backend *backend)
{
    /* Enough for two threads to take unequal shares. In half of the variants, a and c are columns
     * of wider matrices. */
    enum { M = 75, N = 83, K = 70, WIDE = 90 };
    for (int variant = 0; variant < 16; variant++) {
        float a[M * WIDE], b[K * N], c[M * WIDE], got[M * WIDE];
        float *operands[] = {random_floats(backend, c, COUNT_OF(c), 1),
                             random_floats(backend, a, COUNT_OF(a), 2),
                             random_floats(backend, b, COUNT_OF(b), 3)};
        Matmul matmul = {M, N, K, variant & 1, variant & 2, .accumulate = variant & 4};
        matmul.a_stride = matmul.c_stride = variant & 8 ? WIDE : 0;
        size_t a_stride = variant & 8          ? WIDE
                          : matmul.transpose_a ? M
                                               : K,
               c_stride = variant & 8 ? WIDE : N;
        backend->ops->matmul(backend, operands[0], operands[1], operands[2], &matmul);
        backend->ops->download(backend, got, operands[0], sizeof got);
        for (size_t i = 0; i < M * c_stride; i++) {
            size_t m = i / c_stride, n = i % c_stride;
            double wanted = matmul.accumulate || n >= N ? c[i] : 0;
            for (size_t k = 0; n < N && k < K; k++)
                wanted += (double)a[matmul.transpose_a ? k * a_stride + m : m * a_stride + k] *
                          b[matmul.transpose_b ? n * K + k : k * N + n];
            CLOSE(got[i], wanted, 1e-5);
        }
        for (size_t i = 0; i < COUNT_OF(operands); i++)
            backend->ops->release(backend, operands[i]);
    }
}

/* Few rows, as in generation, use different kernels from many rows. So do an adapter's thin
 * matrices. */
static void check_frozen_matmul(Backend *backend, Matmul matmul)
{
    enum { MOST = 300 * 530 };
    static float a[MOST], b[MOST], c[MOST], got[MOST];
    size_t m = matmul.m, n = matmul.n, k = matmul.k;
    float *operands[] = {random_floats(backend, c, m * n, 1), random_floats(backend, a, m * k, 2),
                         random_floats(backend, b, k * n, 3)};
    for (size_t i = 0; i < k * n; i++)
        got[i] = b[i] = roundf(b[i] * 16) / 16; /* exact in either dtype */
    halves_pack(got, k * n, matmul.b_dtype);
    backend->ops->upload(backend, operands[2], got, k * n * dtype_bytes(matmul.b_dtype));
    backend->ops->matmul(backend, operands[0], operands[1], operands[2], &matmul);
    backend->ops->download(backend, got, operands[0], m * n * sizeof *got);
    for (size_t i = 0; i < m * n; i++) {
        double wanted = 0;
        for (size_t j = 0, row = i / n, column = i % n; j < k; j++)
            wanted += (double)a[matmul.transpose_a ? j * m + row : row * k + j] *
                      b[matmul.transpose_b ? column * k + j : j * n + column];
        CLOSE(got[i], matmul.scale * wanted + (matmul.accumulate ? c[i] : 0), 5e-5);
    }
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        backend->ops->release(backend, operands[i]);
}

static void check_frozen_matmuls(Backend *backend)
{
    static const size_t sizes[][3] = {{1, 83, 70},   {3, 41, 530},   {45, 83, 530}, {300, 16, 70},
                                      {16, 300, 77}, {131, 300, 16}, {7, 700, 33}};
    for (size_t i = 0; i < (backend->asynchronous ? 1 : COUNT_OF(sizes)); i++)
        for (size_t variant = 0; variant < 12; variant++)
            check_frozen_matmul(backend, (Matmul){sizes[i][0], sizes[i][1], sizes[i][2],
                                                  variant & 1, variant & 2, (i + variant / 4) % 2,
                                                  variant / 4, .scale = 0.7F});
}

TEST(matmuls_match_plain_loops)
{
    with_each_backend(check_frozen_matmuls);
    with_each_backend(check_matmuls);
}

/* Large enough to be shared among threads. */
enum { BIG_ROWS = 101, BIG_COLUMNS = 1003, BIG = BIG_ROWS * BIG_COLUMNS };
static float big[BIG], big_result[BIG];

static void check_pointwise(Backend *backend)
{
    float *x = random_floats(backend, big, BIG, 1), *y = backend_floats(backend, BIG, &error);
    backend->ops->pointwise_forward(
        backend, y, x,
        &(Pointwise){BIG_ROWS, BIG_COLUMNS, ACTIVATION_GELU, {0.25F, 7, 0}, .dtype = FLOAT_32});
    backend->ops->download(backend, big_result, y, sizeof big);
    double dropped = 0;
    for (uint32_t i = 0; i < BIG; i++) {
        bool drops = random_bits32(7, i) < 1U << 30;
        CLOSE(big_result[i], drops ? 0 : big[i] * (1 + erf(big[i] / sqrt(2))) / 2 / 0.75, 1e-6);
        dropped += drops;
    }
    CLOSE(dropped / BIG, 0.25, 0.005);
    backend->ops->release(backend, x);
    backend->ops->release(backend, y);
}

TEST(dropout_follows_its_counter_and_keeps_the_mean)
{
    with_each_backend(check_pointwise);
}

static void check_tanh(Backend *backend)
{
    float *x = backend_floats(backend, BIG, &error), *y = backend_floats(backend, BIG, &error);
    for (size_t i = 0; i < BIG; i++)
        big[i] =
            (float)sinh(60 * ((double)i / BIG - 0.5)) / 100; /* from tiny to 5e10, on both sides */
    big[0] = NAN;
    backend->ops->upload(backend, x, big, sizeof big);
    backend->ops->pointwise_forward(
        backend, y, x, &(Pointwise){BIG_ROWS, BIG_COLUMNS, ACTIVATION_TANH, .dtype = FLOAT_32});
    backend->ops->download(backend, big_result, y, sizeof big);
    assert_true(isnan(big_result[0]));
    for (size_t i = 1; i < BIG; i++)
        assert_true(fabs(big_result[i] - tanh((double)big[i])) <=
                    5e-7 * fabs(tanh((double)big[i])));
    backend->ops->release(backend, x);
    backend->ops->release(backend, y);
}

TEST(tanh_matches_the_c_librarys_at_every_magnitude)
{
    with_each_backend(check_tanh);
}

TEST(pips_libraries_are_found_in_an_environment_on_the_path)
{
    Path wanted =
        path_absolute("env/bin/../lib/python3.12/site-packages/nvidia/cu13/lib/libmade-up.so.13");
    SUCCEEDS(folder_make("env/bin", &error) && folder_make(path_folder(wanted.text).text, &error) &&
             file_append(wanted.text, "", &error));
    assert_string_equal(pip_library_find("libmade-up.so.1[23]").text, "");
    setenv("PATH", path_format("%s:%s", getenv("PATH"), path_absolute("env/bin").text).text, 1);
    CONTAINS(pip_library_find("libmade-up.so.1[23]").text, "/nvidia/cu13/lib/libmade-up.so.13");
}

static void check_flat_arithmetic(Backend *backend)
{
    float *x = random_floats(backend, big_result, BIG, 3), *y = random_floats(backend, big, BIG, 4);
    backend->ops->multiply(backend, y, x, BIG);
    backend->ops->add_scaled(backend, y, x, 0.5F, BIG);
    backend->ops->download(backend, big_result, y, sizeof big);
    for (size_t i = 0; i < BIG; i++)
        CLOSE(big_result[i], (big[i] + 0.5) * (float)random_normal(3, i), 1e-6);
    backend->ops->release(backend, x);
    backend->ops->release(backend, y);
}

TEST(flat_arithmetic_matches_plain_loops)
{
    with_each_backend(check_flat_arithmetic);
}

static void check_reductions(Backend *backend)
{
    float *x = random_floats(backend, big, BIG, 2);
    double squares = 0, got;
    for (size_t i = 3; i < BIG; i++)
        squares += (double)big[i] * big[i];
    backend->ops->sum_squares(backend, &got, x, &(Range){3, BIG - 3}, 1);
    backend->ops->wait(backend);
    CLOSE(got, squares, 1e-6);

    backend->ops->upload(backend, x, (float[]){NAN, INFINITY, 0}, 3 * sizeof(float));
    Histogram histogram;
    backend->ops->histogram(backend, &histogram, x, BIG);
    assert_int_equal(histogram.nonfinite, 2);
    CLOSE(histogram.sum_squares, squares, 1e-9);
    uint64_t below = 0;
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        below += histogram.counts[bucket];
        double edge = histogram_right_edge(bucket);
        uint64_t wanted = edge > 0;
        for (size_t i = 3; bucket % 7 == 0 && i < BIG; i++)
            wanted += big[i] < edge;
        assert_true(bucket % 7 || below == wanted);
    }
    backend->ops->release(backend, x);
}

TEST(norms_and_histograms_match_plain_loops)
{
    with_each_backend(check_reductions);
}

/* The values are an identity matrix, so the output is the attention weights after dropout. */
static void check_attention(Backend *backend)
{
    enum { LENGTH = 37, ALL = LENGTH * LENGTH };
    static float q[ALL], k[ALL], v[ALL], got[ALL];
    for (size_t i = 0; i < ALL; i += LENGTH + 1)
        v[i] = 1;
    float *memory[] = {random_floats(backend, q, ALL, 1),    random_floats(backend, k, ALL, 2),
                       backend_floats(backend, ALL, &error), backend_floats(backend, ALL, &error),
                       backend_floats(backend, ALL, &error), backend_floats(backend, 4, &error)};
    backend->ops->upload(backend, memory[2], v, sizeof v);
    backend->ops->upload(backend, memory[5], &(AttentionSpan){0, LENGTH, 0, LENGTH},
                         sizeof(AttentionSpan));
    backend->ops->attention_forward(backend, memory[3],
                                    &(Attention){1,
                                                 1,
                                                 LENGTH,
                                                 LENGTH,
                                                 LENGTH,
                                                 (AttentionSpan *)memory[5],
                                                 memory[0],
                                                 memory[1],
                                                 memory[2],
                                                 true,
                                                 {0.25F, 7, 3},
                                                 .statistics = memory[4]});
    backend->ops->download(backend, got, memory[3], sizeof got);
    for (size_t row = 0; row < ALL; row += LENGTH) {
        double powers[LENGTH] = {0}, total = 0;
        for (size_t key = 0; key <= row / LENGTH; key++) {
            for (size_t i = 0; i < LENGTH; i++)
                powers[key] += (double)q[row + i] * k[key * LENGTH + i];
            total += powers[key] = exp(powers[key] / sqrt(LENGTH));
        }
        for (size_t key = 0; key < LENGTH; key++) {
            bool drops = random_bits32(random_bits(7, 3), (uint32_t)(row + key)) < 1U << 30;
            CLOSE(got[row + key], drops ? 0 : powers[key] / total / 0.75, 1e-6);
        }
    }
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        backend->ops->release(backend, memory[i]);
}

TEST(attention_matches_plain_loops)
{
    with_each_backend(check_attention);
}

static void check_rotation(Backend *backend)
{
    enum { HEADS = 3, HALF = 11, ALL = ROWS * HEADS * 2 * HALF };
    float x[ALL], turns[ROWS * 2 * HALF], got[ALL];
    float *memory[] = {random_floats(backend, x, ALL, 1),
                       random_floats(backend, turns, COUNT_OF(turns), 2)};
    backend->ops->rotate(
        backend, memory[0],
        &(Rotation){ROWS, HEADS, (size_t)2 * HALF, memory[1], false, FLOAT_32, ALL / ROWS});
    backend->ops->download(backend, got, memory[0], sizeof got);
    for (size_t head = 0; head < (size_t)ROWS * HEADS; head++) {
        for (size_t i = 0, at = head * 2 * HALF; i < HALF; i++, at++) {
            const float *turn = turns + head / HEADS * 2 * HALF + i;
            CLOSE(got[at], x[at] * turn[0] - x[at + HALF] * turn[HALF], 1e-6);
            CLOSE(got[at + HALF], x[at + HALF] * turn[0] + x[at] * turn[HALF], 1e-6);
        }
    }
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        backend->ops->release(backend, memory[i]);
}

TEST(rotation_matches_plain_loops)
{
    with_each_backend(check_rotation);
}

/* Element (row, column) of a b', for matrices whose rows have `depth` elements. */
static double row_dot(const float *a, size_t row, const float *b, size_t column, size_t depth)
{
    double sum = 0;
    for (size_t i = 0; i < depth; i++)
        sum += (double)a[row * depth + i] * b[column * depth + i];
    return sum;
}

/* Two layers side by side, of which only the second has an adapter. */
static void check_adapters(Backend *backend)
{
    enum { RANK = 3, BARE = 4, OUTPUTS = BARE + WIDTH };
    enum { X, DOWN, UP, LOW, BIAS, RESIDUAL, Y, DX, MATRICES };
    float host[MATRICES][ROWS * OUTPUTS], *device[MATRICES], y[ROWS * OUTPUTS], dx[ROWS * INPUTS];
    for (size_t i = 0; i < MATRICES; i++)
        device[i] = random_floats(backend, host[i], COUNT_OF(host[i]), i);
    const Adapters a = {
        ROWS,
        INPUTS,
        OUTPUTS,
        RANK,
        2,
        {{.columns.count = BARE}, {{BARE, WIDTH}, device[DOWN], device[UP], device[LOW]}},
        0.5F,
        FLOAT_32,
        device[BIAS],
        device[RESIDUAL]};
    backend->ops->adapters_backward(backend, (GradientSink){device[DX], true}, device[Y], &a,
                                    &(WeightGradients){0});
    backend->ops->adapters_forward(backend, device[Y], device[X], &a);
    backend->ops->download(backend, y, device[Y], sizeof y);
    backend->ops->download(backend, dx, device[DX], sizeof dx);
    for (size_t i = 0; i < COUNT_OF(y); i++) {
        size_t column = i % OUTPUTS;
        double wanted = (double)host[Y][i] + host[BIAS][column] + host[RESIDUAL][i];
        for (size_t r = 0; column >= BARE && r < RANK; r++)
            wanted += 0.5 * row_dot(host[X], i / OUTPUTS, host[DOWN], r, INPUTS) *
                      host[UP][(column - BARE) * RANK + r];
        CLOSE(y[i], wanted, 1e-5);
    }
    for (size_t i = 0; i < COUNT_OF(dx); i++) {
        double wanted = host[DX][i];
        for (size_t at = 0; at < (size_t)WIDTH * RANK; at++)
            wanted += 0.5 * host[Y][i / INPUTS * OUTPUTS + BARE + at / RANK] * host[UP][at] *
                      host[DOWN][at % RANK * INPUTS + i % INPUTS];
        CLOSE(dx[i], wanted, 1e-5);
    }
    for (size_t i = 0; i < MATRICES; i++)
        backend->ops->release(backend, device[i]);
}

TEST(adapters_match_plain_loops)
{
    with_each_backend(check_adapters);
}

static void check_top_k(Backend *backend)
{
    const float logits[] = {0, 2, -1, 2, 1, NAN, NAN, NAN, NAN, NAN};
    TopKEntry got[6];
    float *memory = backend_floats(backend, 22, &error);
    backend->ops->upload(backend, memory, logits, sizeof logits);
    backend->ops->top_k(backend, (TopKEntry *)(memory + 10), memory, &(TopK){2, 5, 3});
    backend->ops->download(backend, got, memory + 10, sizeof got);
    for (size_t i = 0; i < 3; i++) {
        size_t column = (size_t[]){1, 3, 4}[i];
        CLOSE(got[i].column, (double)column, 0);
        CLOSE(got[i].log_probability, logits[column] - log(1 + 2 * exp(2) + exp(-1) + exp(1)),
              1e-6);
        assert_true(got[3 + i].column == 0 && got[3 + i].log_probability == -INFINITY);
    }
    backend->ops->release(backend, memory);
}

TEST(the_top_k_come_in_order_with_their_probabilities)
{
    with_each_backend(check_top_k);
}

static void check_agreement_in(Backend *backend, DType dtype, bool few_sizes)
{
    for (size_t i = 0; i < comparison_count; i++) {
        Agreement agreement;
        if (!comparison_applies(i, dtype))
            continue;
        SUCCEEDS(comparison_run(i, backend, dtype, few_sizes, &agreement, &error));
        test_close(agreement.worst, 0, agreement.tolerance, agreement.name, __FILE__, __LINE__);
    }
}

static void check_agreement(Backend *backend)
{
    check_agreement_in(backend, FLOAT_32, true);
}

TEST(back_ends_agree_at_a_few_sizes)
{
    with_each_backend(check_agreement);
}

static void check_bf16(Backend *backend)
{
    /* Two ties, values just over and under a tie, the largest float, and non-finite values. */
    const float values[16] = {0x1.01p0F, 0x1.03p0F, 0x1.010002p0F, -0x1.02fffep0F, 0x1.fffffep127F,
                              -INFINITY, NAN};
    const uint16_t wanted[] = {0x3F80, 0x3F82, 0x3F81, 0xBF81, 0x7F80, 0xFF80};
    uint16_t got[COUNT_OF(values)];
    float *memory = backend_floats(backend, 2 * COUNT_OF(values), &error);
    backend->ops->upload(backend, memory, values, sizeof values);
    backend->ops->convert(backend, memory + COUNT_OF(values), FLOAT_BF16, memory, FLOAT_32,
                          COUNT_OF(values));
    backend->ops->download(backend, got, memory + COUNT_OF(values), sizeof got);
    assert_memory_equal(got, wanted, sizeof wanted);
    assert_true(isnan(half_widen(got[COUNT_OF(wanted)], FLOAT_BF16)));
    backend->ops->release(backend, memory);
    check_agreement_in(backend, FLOAT_BF16, true);
}

TEST(bf16_is_the_result_in_32_bits_rounded_to_the_nearest)
{
    with_each_backend_in(PRECISION_BF16, check_bf16);
}

/* The emulation is slow, so it takes all sizes in only one order, and not under a sanitizer. */
static void check_awkward_sizes(Backend *backend, DType dtype)
{
#ifdef __SANITIZE_ADDRESS__
    bool takes_all = !backend->asynchronous;
#else
    bool takes_all = !getenv("EMULATION_REVERSED");
#endif
    if (takes_all)
        check_agreement_in(backend, dtype, false);
}

static void check_awkward_floats(Backend *backend)
{
    check_awkward_sizes(backend, FLOAT_32);
}

static void check_awkward_bf16(Backend *backend)
{
    check_awkward_sizes(backend, FLOAT_BF16);
}

TEST(back_ends_agree_at_awkward_sizes)
{
    with_each_backend(check_awkward_floats);
    with_each_backend_in(PRECISION_BF16, check_awkward_bf16);
}

RUN_TESTS(CASE(gradients_match_finite_differences), CASE(matmuls_match_plain_loops),
          CASE(dropout_follows_its_counter_and_keeps_the_mean),
          CASE(tanh_matches_the_c_librarys_at_every_magnitude),
          CASE(pips_libraries_are_found_in_an_environment_on_the_path),
          CASE(flat_arithmetic_matches_plain_loops), CASE(norms_and_histograms_match_plain_loops),
          CASE(attention_matches_plain_loops), CASE(rotation_matches_plain_loops),
          CASE(adapters_match_plain_loops), CASE(the_top_k_come_in_order_with_their_probabilities),
          CASE(back_ends_agree_at_a_few_sizes),
          CASE(bf16_is_the_result_in_32_bits_rounded_to_the_nearest),
          SLOW(back_ends_agree_at_awkward_sizes))
