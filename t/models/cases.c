/* Whole models against PyTorch and Transformers: outputs, every gradient, and some updates.
 * t/oracle/cases.py describes the files. $STOKER_TEST_CASES names another folder of them. */
#include "engine/formats/safetensors.h"
#include "t/support/rig.h"
#include "t/support/test.h"

#define TOLERANCE 1e-4
/* Adam divides by a gradient's own size, which magnifies the rounding of small ones. */
#define MOVEMENT_TOLERANCE 1e-2

typedef struct Stored {
    const float *values;
    size_t count; /* 0 when absent */
} Stored;

static Stored stored(const Safetensors *file, const char *prefix, const char *name)
{
    json_int_t begin, end;
    if (json_unpack(json_object_get(file->header, path_format("%s%s", prefix, name).text),
                    "{s[II]}", "data_offsets", &begin, &end) != 0)
        return (Stored){(const float *)file->mapping.bytes, 0};
    return (Stored){(const float *)(file->mapping.bytes + file->data_offset + begin),
                    (size_t)(end - begin) / sizeof(float)};
}

static float *fetch(Trainer *trainer, const float *device, size_t count)
{
    float *host = malloc(count * sizeof *host);
    trainer->learner.backend->ops->download(trainer->learner.backend, host, device,
                                            count * sizeof *host);
    return host;
}

/* The distance from `a` to `b`, or to the origin if `b` is NULL. */
static double distance(const float *a, const float *b, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += pow((double)a[i] - (b ? b[i] : 0), 2);
    return sqrt(sum);
}

static void expect(double relative, double tolerance, const char *what, double *worst)
{
    test_close(relative, 0, tolerance, what, __FILE__, __LINE__);
    *worst = fmax(*worst, relative);
}

static Trainer *open_case(const Safetensors *file, const char *device)
{
    const char *name;
    json_t *text;
    json_object_foreach (json_object_get(file->header, "__metadata__"), name, text)
        test_write(name, json_to_text(text));
    Trainer *trainer = rig_build(safetensors_metadata(file, "recipe.cfg"), device, 2);
    /* Otherwise the next case would load this file as its tokenizer. */
    SUCCEEDS(file_remove("tokenizer.json", &error));
    const Parameters *parameters = &trainer->learner.model.parameters;
    size_t given = 0;
    for (size_t i = 0; i < parameters->count; i++)
        given += stored(file, "start.", parameters->items[i]->name.text).count > 0;
    if (given == parameters->count)
        trainer->recipe.model.pretrained = "";
    SUCCEEDS(trainer_restore(trainer, &(Checkpoint){0}, &error));
    for (size_t i = 0; i < parameters->count; i++) {
        const Tensor *tensor = &parameters->items[i]->tensor;
        Stored start = stored(file, "start.", parameters->items[i]->name.text);
        assert_true(!start.count || start.count == tensor_count(tensor));
        parameters->backend->ops->upload(parameters->backend, tensor->data, start.values,
                                         start.count * sizeof(float));
    }
    return trainer;
}

static void take_given_batch(const Safetensors *file, Batch *batch)
{
    Stored lengths = stored(file, "batch.", "lengths"), tokens = stored(file, "batch.", "tokens"),
           places = stored(file, "batch.", "places"), answers = stored(file, "batch.", "answers"),
           targets = stored(file, "batch.", "targets");
    for (size_t row = 0; row < targets.count; row++) {
        const float *counts = lengths.values + 3 * row;
        batch->lengths[row] =
            (TokenCounts){(size_t)counts[0], (size_t)counts[1], (size_t)counts[2]};
        batch->targets[row] = targets.values[row];
        for (size_t i = 0; i < token_total(batch->lengths[row]); i++)
            batch_tokens(batch, row)[i] =
                (int32_t)tokens.values[row * tokens.count / targets.count + i];
        for (size_t i = 0; i < batch->lengths[row].predicted; i++) {
            batch->places[row * batch->shape.predicted + i] =
                (int32_t)places.values[row * places.count / targets.count + i];
            batch->answers[row * batch->shape.predicted + i] =
                answers.values[row * answers.count / targets.count + i];
        }
    }
}

/* Some gradients, such as that of attention's key bias, are zero apart from rounding. */
static bool is_nil(const Safetensors *file, const Parameter *parameter)
{
    Stored wanted = stored(file, "gradient.", parameter->name.text);
    return wanted.count && distance(wanted.values, NULL, wanted.count) < 1e-12;
}

static double check_gradients(Trainer *trainer, const Safetensors *file)
{
    Learner *learner = &trainer->learner;
    const Parameters *parameters = &learner->model.parameters;
    learner->batch.rows = learner->source.train.rows;
    for (size_t row = 0; row < learner->batch.rows; row++)
        learner->batch.examples[row] = row;
    SUCCEEDS(source_fill(&learner->source, &learner->source.train, &learner->batch, &error));
    take_given_batch(file, &learner->batch);
    updater_find_touched_rows(&trainer->updater);
    SUCCEEDS(learner_gradient(learner, 0, false, &error) && learner_collect(learner, &error));
    CLOSE(learner_loss(learner), stored(file, "", "losses").values[0], 1e-5);
    double worst = 0;
    Stored outputs = stored(file, "", "outputs");
    assert_int_equal(outputs.count, learner->batch.rows * learner->model.outputs);
    if (outputs.count)
        expect(distance(outputs.values, learner->outputs, outputs.count) /
                   distance(outputs.values, NULL, outputs.count),
               TOLERANCE, "outputs", &worst);
    float *ours = fetch(trainer, parameters->gradients, parameters->trained);
    double whole = distance(ours, NULL, parameters->trained);
    for (size_t i = 0; i < parameters->count; i++) {
        const Parameter *parameter = parameters->items[i];
        Stored wanted = stored(file, "gradient.", parameter->name.text);
        if (parameter->role == ROLE_STATISTIC)
            continue;
        assert_int_equal(wanted.count, tensor_count(&parameter->tensor));
        expect(distance(wanted.values, ours + parameter->offset, wanted.count) /
                   (is_nil(file, parameter) ? whole / 100
                                            : distance(wanted.values, NULL, wanted.count)),
               TOLERANCE, parameter->name.text, &worst);
    }
    free(ours);
    return worst;
}

static double check_updates(Trainer *trainer, const Safetensors *file, double *of_losses)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    Stored losses = stored(file, "", "losses");
    float *start = fetch(trainer, parameters->weights, parameters_size(parameters));
    for (size_t i = 0; i < losses.count; i++)
        expect(fabs(rig_update(trainer) / losses.values[i] - 1), 10 * TOLERANCE, "a loss",
               of_losses);
    float *end = fetch(trainer, parameters->weights, parameters_size(parameters));
    double worst = 0;
    for (size_t i = 0; i < parameters->count; i++) {
        const Parameter *parameter = parameters->items[i];
        Stored wanted = stored(file, "end.", parameter->name.text);
        assert_int_equal(wanted.count, tensor_count(&parameter->tensor));
        if (!is_nil(file, parameter))
            expect(distance(wanted.values, end + parameter->offset, wanted.count) /
                       distance(wanted.values, start + parameter->offset, wanted.count),
                   MOVEMENT_TOLERANCE, parameter->name.text, &worst);
    }
    free(start);
    free(end);
    return worst;
}

static void check_cases(const char *device, bool updates)
{
    const char *other = getenv("STOKER_TEST_CASES");
    Path folder = other ? path_format("%s", other) : test_source("t/oracle/cases");
    Listing cases = folder_list(folder.text);
    assert_true(cases.count > 0);
    for (size_t i = 0; i < cases.count; i++) {
        Safetensors file;
        SUCCEEDS(
            safetensors_open(&file, path_join(folder.text, listing_name(&cases, i)).text, &error));
        print_message("# %s\n", listing_name(&cases, i));
        Trainer *trainer = open_case(&file, device);
        double of_losses = 0, of_gradients = check_gradients(trainer, &file);
        double of_weights = updates && stored(&file, "", "losses").count > 1
                                ? check_updates(trainer, &file, &of_losses)
                                : 0;
        print_message("#   worst: gradient %.1e, loss %.1e, movement %.1e\n", of_gradients,
                      of_losses, of_weights);
        rig_close(trainer);
        safetensors_close(&file);
    }
    listing_free(&cases);
}

TEST(models_follow_their_references)
{
    check_cases("cpu", true);
}

TEST(their_gradients_hold_on_a_gpu_or_its_emulation)
{
    if (!test_choose_gpu() || getenv("STOKER_TEST_CASES"))
        skip();
    check_cases("cuda", false);
}

RUN_TESTS(CASE(models_follow_their_references),
          SLOW(their_gradients_hold_on_a_gpu_or_its_emulation))
