/* libstoker: setting a run up, training it, and using its model. */
#include "engine/api/run.h"

#include <locale.h>
#include <stdlib.h>

#include "engine/registry.h"
#include "engine/run/list/catalog.h"
#include "engine/train/trainer.h"

int run_status(StokerRun *run, bool ok)
{
    return ok ? 0 : run->error.kind == ERROR_INPUT ? STOKER_BAD_INPUT : STOKER_FAILED;
}

Supplied run_supplied(StokerRun *run)
{
    return (Supplied){.source = run->source.context ? &run->source : NULL,
                      .family = run->family.context ? &run->family : NULL};
}

bool run_check_name(const char *name, size_t most, Error *error)
{
    bool plain = name && *name && strlen(name) <= most && !strpbrk(name, "\",\\");
    for (const char *at = name; plain && *at;)
        plain = !text_is_control(text_next(&at));
    return plain || error_input(error,
                                "\"%s\" is not a valid name: give up to %zu bytes, with no quote, "
                                "comma or backslash",
                                text_excerpt(name ? name : "").text, most);
}

StokerRun *stoker_new(void)
{
    return calloc(1, sizeof(StokerRun));
}

void run_drop_predictor(StokerRun *run)
{
    if (run->predictor)
        predictor_close(run->predictor);
    free(run->predictor);
    run->predictor = NULL;
}

void stoker_free(StokerRun *run)
{
    if (!run)
        return;
    run_drop_predictor(run);
    dictionary_free(&run->recipes);
    buffer_free(&run->settings);
    free(run->listeners);
    free(run);
}

const char *stoker_error(const StokerRun *run)
{
    return run->error.message;
}

const char *stoker_folder(const StokerRun *run)
{
    /*
     * The folder may have moved. run->folder is only a cache, so updating it keeps `run` logically
     * const.
     */
    if (run->trainer)
        live_run_locate(run->trainer->run, (Path *)&run->folder);
    return run->folder.text;
}

/*
 * Calls `work` in the "C" locale, so that numbers use a decimal point whatever the program's
 * locale.
 */
static int with_c_locale(StokerRun *run, bool (*work)(StokerRun *run, const void *argument),
                         const void *argument)
{
    if (run->busy)
        return run_status(
            run,
            error_input(&run->error, "this function cannot be called while the run is training"));
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), before = uselocale(plain);
    run->busy = true;
    bool ok = work(run, argument);
    run->busy = false;
    uselocale(before);
    if (plain)
        freelocale(plain);
    return run_status(run, ok);
}

static bool check_recipe(StokerRun *run, const void *path)
{
    Recipe scratch;
    bool ok =
        recipe_init(&scratch, &registry, &run->error) && recipe_read(&scratch, path, &run->error);
    recipe_free(&scratch);
    return ok && (dictionary_add(&run->recipes, path_absolute(path).text) != DICTIONARY_ABSENT ||
                  error_memory(&run->error));
}

int stoker_read_recipe(StokerRun *run, const char *path)
{
    return with_c_locale(run, check_recipe, path);
}

static bool check_setting(StokerRun *run, const void *argument)
{
    const char *const *pair = argument;
    Recipe scratch;
    bool ok = recipe_init(&scratch, &registry, &run->error) &&
              recipe_set(&scratch, pair[0], pair[1], "stoker_set", &run->error);
    recipe_free(&scratch);
    if (ok)
        buffer_printf(&run->settings, "%s=%s%c", pair[0], pair[1], '\0');
    return ok && (!run->settings.failed || error_memory(&run->error));
}

int stoker_set(StokerRun *run, const char *name, const char *value)
{
    return with_c_locale(run, check_setting, (const char *[]){name, value});
}

int stoker_use_device(StokerRun *run, const char *device, int threads)
{
    if (threads < 0 || threads > MOST_THREADS)
        return run_status(run, error_input(&run->error, "give from 0 to %d threads", MOST_THREADS));
    run->device = text_label("%s", device ? device : "");
    run->threads = threads;
    return 0;
}

static const char *device_of(const StokerRun *run)
{
    return *run->device.text ? run->device.text : "auto";
}

/* The caller frees list->items. */
static bool list_settings(StokerRun *run, TextList *list)
{
    const char **items = memory_array(run->settings.length, sizeof *items, &run->error);
    *list = (TextList){items, 0};
    for (size_t at = 0; items && at < run->settings.length;
         at += strlen(run->settings.data + at) + 1)
        items[list->count++] = run->settings.data + at;
    return items;
}

static bool run_job(StokerRun *run, TrainRequest request)
{
    CommandQueue *queue = memory_array(1, sizeof *queue, &run->error);
    Job *job = queue ? memory_array(1, sizeof *job, &run->error) : NULL;
    size_t own_listeners = run->listener_count;
    request.device = device_of(run);
    request.threads = run->threads;
    request.supplied = run_supplied(run);
    request.add_callbacks = run_add_callbacks;
    request.context = run;
    run_drop_predictor(run);
    if (queue)
        *queue = (CommandQueue)QUEUE_INIT;
    bool ok = job && train_job_prepare(job, &request, queue, &run->error);
    if (ok) {
        run->folder = job->run;
        ok = job_run(job, &run->error);
        run->folder = job->run;
        run->status = job->status;
    }
    /* plugin libraries register their listeners again on each start */
    run->listener_count = own_listeners;
    free(job);
    free(queue);
    return ok;
}

static bool train(StokerRun *run, const void *folder)
{
    Error *error = &run->error;
    Supplied supplied = run_supplied(run);
    Recipe recipe;
    TextList settings = {0};
    bool ok = recipe_init(&recipe, &registry, error) && list_settings(run, &settings);
    for (size_t i = 0; ok && i < run->recipes.count; i++)
        ok = recipe_read(&recipe, run->recipes.words[i], error);
    for (size_t i = 0; ok && i < settings.count; i++)
        ok = recipe_override(&recipe, settings.items[i], error);
    ok = ok && (!supplied.source || recipe_override(&recipe, "data.kind=program", error)) &&
         (!supplied.family || recipe_override(&recipe, "model.kind=program", error)) &&
         recipe_finish(&recipe, error) &&
         run_job(run, (TrainRequest){JOB_NEW, .recipe = &recipe, .run_dir = folder});
    free((void *)settings.items);
    recipe_free(&recipe);
    return ok;
}

int stoker_train(StokerRun *run, const char *folder)
{
    return with_c_locale(run, train, folder);
}

static bool resume(StokerRun *run, const void *folder)
{
    Path origin;
    TrainRequest request = {JOB_RESUME, .origin = origin.text, .from_program = true};
    bool ok = catalog_find(folder ? folder : "last", &origin, &run->error) &&
              list_settings(run, &request.overrides) && run_job(run, request);
    free((void *)request.overrides.items);
    return ok;
}

int stoker_resume(StokerRun *run, const char *folder)
{
    return with_c_locale(run, resume, folder);
}

typedef struct Question {
    const char *folder;
    const float *inputs;
    size_t rows;
    float *outputs;
} Question;

static bool open_predictor(StokerRun *run, const char *folder)
{
    if (run->predictor && text_equal(run->predictor_folder.text, folder))
        return true;
    run_drop_predictor(run);
    Path found;
    PredictorRequest request = {found.text, FROM_NEWEST, .device = device_of(run),
                                .threads = run->threads, .supplied = run_supplied(run)};
    if (!request.supplied.source)
        return error_input(
            &run->error,
            "stoker_predict is for a program's own data; for files, use `stoker predict`");
    run->predictor_folder = path_format("%s", folder);
    if (catalog_find(folder, &found, &run->error) &&
        (run->predictor = memory_array(1, sizeof(Predictor), &run->error)) &&
        predictor_open(run->predictor, &request, &run->error))
        return true;
    run_drop_predictor(run);
    return false;
}

/* Copies the batch's predictions: for classification, each class's probability. */
static void copy_answers(const Learner *learner, float *answers)
{
    size_t classes = task_classes(&learner->source.task), width = learner->model.outputs;
    if (!classes)
        memcpy(answers, learner->outputs, learner->batch.rows * width * sizeof *answers);
    for (size_t row = 0; classes && row < learner->batch.rows; row++) {
        const float *logits = learner->outputs + row * width;
        double log_total = logits_log_total(logits, width);
        for (size_t i = 0; i < classes; i++)
            *answers++ = (float)exp(logits_log_probability(logits, width, i, log_total));
    }
}

static bool predict(StokerRun *run, const void *argument)
{
    const Question *question = argument;
    if (!open_predictor(run, question->folder ? question->folder : run->folder.text))
        return false;
    Learner *learner = &run->predictor->learner;
    Batch *batch = &learner->batch;
    for (size_t first = 0; first < question->rows; first += batch->rows) {
        batch->rows = MIN(learner->capacity, question->rows - first);
        memcpy(batch->features, question->inputs + first * run->data.inputs,
               batch->rows * run->data.inputs * sizeof(float));
        if (!learner_forward(learner, false, &run->error))
            return false;
        copy_answers(learner,
                     question->outputs + first * MAX(run->data.classes, run->data.targets));
    }
    return true;
}

int stoker_predict(StokerRun *run, const char *folder, const float *inputs, size_t rows,
                   float *outputs)
{
    return with_c_locale(run, predict, &(Question){folder, inputs, rows, outputs});
}
