/* libstoker: a program's own batches, as a data source. */
#include <inttypes.h>

#include "engine/api/run.h"

enum { MOST_COLUMNS = 1 << 24 };

static bool program_open(Source *source, Error *error)
{
    const ProgramData *data = source->kind->context;
    if (!data->splits[STOKER_TRAIN].fill)
        return error_input(error, "there is no training data; call stoker_use_split");
    source->shape = (BatchShape){.features = data->inputs, .targets = data->targets};
    source->task = (Task){.kind = data->classes ? TASK_CLASSIFICATION : TASK_REGRESSION,
                          .targets = {{"target", .deviation = 1}},
                          .target_count = data->targets,
                          .alike = true};
    for (size_t i = 0; i < data->classes; i++)
        if (dictionary_add(&source->task.labels, text_label("%zu", i).text) == DICTIONARY_ABSENT)
            return error_memory(error);
    Split *splits[SPLITS] = {&source->train, &source->valid, &source->test};
    for (size_t i = 0; i < SPLITS; i++) {
        uint64_t examples = data->splits[i].examples;
        *splits[i] = (Split){.rows = examples, .endless = i == STOKER_TRAIN && !examples, .key = i};
        splits[i]->fingerprint = text_label("%" PRIu64 " of %zu, %zu, %zu", examples, data->inputs,
                                            data->targets, data->classes);
    }
    return true;
}

static json_t *program_save(const Source *source)
{
    return json_pack("{sI}", "inputs", (json_int_t)source->shape.features);
}

static bool program_fill(const Source *source, const Split *split, Batch *batch, Error *error)
{
    const ProgramData *data = source->kind->context;
    int status = data->splits[split->key].fill(data->splits[split->key].context, batch->examples,
                                               batch->rows, batch->features, batch->targets);
    if (status)
        return error_failed(error, "the program could not supply a batch: its function returned %d",
                            status);
    for (size_t row = 0; data->classes && row < batch->rows; row++) {
        float class = batch->targets[row];
        if (!(class >= 0 && class < (float)data->classes && class == floorf(class)))
            return error_failed(
                error, "example %" PRIu64 " has the target %g, which is not one of the %zu classes",
                batch->examples[row], class, data->classes);
    }
    return true;
}

int stoker_use_data(StokerRun *run, size_t inputs, size_t targets, size_t classes)
{
    if (run->busy || !inputs || !targets || MAX(inputs, targets) > MOST_COLUMNS || classes == 1 ||
        classes > TASK_MOST_CLASSES || (classes && targets > 1))
        return run_status(
            run, error_input(&run->error,
                             "stoker_use_data must be called before training, with inputs, and "
                             "with either targets or one target and at least two classes"));
    run_drop_predictor(run);
    run->data = (ProgramData){.inputs = inputs, .targets = targets, .classes = classes};
    run->source = (SourceKind){.kind = program_source.kind,
                               .open = program_open,
                               .save = program_save,
                               .fill_batch = program_fill,
                               .context = &run->data};
    return 0;
}

int stoker_use_split(StokerRun *run, StokerSplit split, uint64_t examples, StokerFill fill,
                     void *context)
{
    if (run->busy || !run->source.context || (unsigned)split >= SPLITS || !fill ||
        (!examples && split != STOKER_TRAIN) || examples >> 48)
        return run_status(run,
                          error_input(&run->error,
                                      "stoker_use_split must follow stoker_use_data, and needs a "
                                      "function; only the training split may have 0 examples"));
    run->data.splits[split].examples = examples;
    run->data.splits[split].fill = fill;
    run->data.splits[split].context = context;
    return 0;
}
