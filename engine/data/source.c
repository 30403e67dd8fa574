#include "engine/data/source.h"

#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/data/borrowed.h"
#include "engine/data/decoding.h"
#include "engine/data/long_tail.h"
#include "engine/data/repeats.h"

enum { ROWS_WORTH_THREADS = 32 };

const SourceKind program_source = {.kind.names = "program"};

static bool source_init(Source *source, const Recipe *recipe, const SourceKind *supplied,
                        const json_t *saved, Error *error)
{
    const SourceKind *named = source_kind(recipe);
    *source = (Source){.kind = named == &program_source ? supplied : named, .recipe = recipe};
    source->base = json_incref(json_object_get(saved, "base"));
    source->guessed = decoding_guessed(saved);
    if (!source->kind)
        return error_input(error, "data.kind is \"program\": only the program that supplies the "
                                  "data can go on with it; see libstoker(3)");
    return (source->state = memory_array(1, source->kind->state_bytes, error));
}

static bool count_classes(Source *source, Error *error)
{
    Task *task = &source->task;
    if (task->kind != TASK_CLASSIFICATION || !source->train.targets)
        return true;
    free(task->counts); /* a fork has its origin's counts */
    task->counts = memory_array(task_classes(task), sizeof(double), error);
    for (size_t row = 0; task->counts && row < source->train.rows; row++)
        task->counts[(size_t)source->train.targets[row]]++;
    return task->counts;
}

bool source_open(Source *source, const Recipe *recipe, const SourceKind *supplied,
                 const json_t *earlier, PhaseListener listener, Error *error)
{
    if (!source_init(source, recipe, supplied, earlier, error))
        return false;
    source->listener = listener;
    source->earlier = earlier;
    bool ok = (json_object_get(earlier, BORROWED_KEY) ? borrowed_open(source, earlier, error)
                                                      : source->kind->open(source, error)) &&
              count_classes(source, error) && long_tail_find(source, error);
    source->earlier = NULL;
    if (ok)
        repeats_warn(source);
    dropped_describe(&source->dropped, &source->warnings);
    return ok;
}

bool source_restore(Source *source, const Recipe *recipe, const json_t *saved, Error *error)
{
    if (!source_init(source, recipe, NULL, saved, error))
        return false;
    source->schema = json_incref(json_object_get(saved, "schema"));
    return (source->restored = true) &&
           task_from_json(&source->task, json_object_get(saved, "task"), error) &&
           source->kind->restore(source, json_object_get(saved, source_name(source)), error);
}

static void free_data(Source *source)
{
    if (source->state && source->kind->close)
        source->kind->close(source);
    free(source->state);
    free(source->field_starts);
    free(source->inputs);
    free(source->in_long_tail);
    task_free(&source->task);
    split_free(&source->train);
    split_free(&source->valid);
    split_free(&source->test);
    split_free(&source->fold);
    dropped_free(&source->dropped);
    json_decref(source->report);
    json_decref(source->schema);
    json_decref(source->borrowed);
    json_decref(source->config);
}

void source_close(Source *source)
{
    if (!source->is_lent)
        free_data(source);
    json_decref(source->base);
    buffer_free(&source->notes);
    warnings_free(&source->warnings);
    *source = (Source){0};
}

bool source_read(Source *source, const char *path, bool labelled, Split *split, Error *error)
{
    bool ok = source->kind->read(source, path, labelled, split, error);
    dropped_describe(&source->dropped, &source->warnings);
    return ok;
}

bool source_read_pieces(Source *source, const char *path, const Pieces *pieces, Error *error)
{
    const SourceKind *kind = source->kind;
    if (pieces->kept.count && !kind->read_pieces)
        return error_input(error, "--keep: data of kind \"%s\" has no columns to copy",
                           source_name(source));
    Split whole = {0};
    bool ok = kind->read_pieces ? kind->read_pieces(source, path, pieces, error)
                                : kind->read(source, path, false, &whole, error) &&
                                      pieces->take(pieces->context, &whole, NULL, error);
    dropped_describe(&source->dropped, &source->warnings);
    split_free(&whole);
    return ok;
}

json_t *source_save(const Source *source)
{
    json_t *saved = source->borrowed ? json_copy(source->borrowed)
                                     : json_pack("{so so}", "task", task_to_json(&source->task),
                                                 source_name(source), source->kind->save(source));
    if (source->schema)
        json_object_set(saved, "schema", source->schema);
    if (source->base)
        json_object_set(saved, "base", source->base);
    json_object_set_new(saved, GUESSED_KEY, json_string(source->guessed.text));
    json_object_set_new(saved, "fingerprints",
                        json_pack("{ss ss}", "train", source->train.fingerprint.text, "valid",
                                  source->valid.fingerprint.text));
    return saved;
}

bool source_check_unchanged(const Source *source, const json_t *saved, Error *error)
{
    const json_t *fingerprints = json_object_get(saved, "fingerprints");
    bool train = text_equal(json_text_at(fingerprints, "train"), source->train.fingerprint.text);
    bool valid = text_equal(json_text_at(fingerprints, "valid"), source->valid.fingerprint.text);
    if (train && valid)
        return true;
    if (source->kind->context)
        return error_input(error,
                           "the program's data has changed in size or shape since the run began");
    const char *path = train ? source->recipe->data.valid : source->recipe->data.train;
    return error_input(error,
                       "%s has changed since the run began; put the original back, name a copy of "
                       "it with --set data.%s=FILE, or start a new run",
                       *path ? path : "the validation data", train ? "valid" : "train");
}

const json_t *source_stored(const Source *source, const char *key)
{
    const char *signature = json_text_at(json_object_get(source->earlier, "fingerprints"), "train");
    return text_equal(signature, source->train.fingerprint.text)
               ? json_object_get(source->earlier, key)
               : NULL;
}

bool source_fill(const Source *source, const Split *split, Batch *batch, Error *error)
{
    if (source->kind->fill_batch)
        return source->kind->fill_batch(source, split, batch, error);
#pragma omp parallel for if (batch->rows >= ROWS_WORTH_THREADS)
    for (size_t row = 0; row < batch->rows; row++)
        source->kind->fill(source, split, batch->examples[row], batch, row);
    return true;
}

bool source_add_input(Source *source, const char *name, bool is_field, size_t count, Error *error)
{
    if (!RESERVE(source->inputs, source->input_capacity, source->input_count + 1))
        return error_memory(error);
    size_t *used = is_field ? &source->shape.fields : &source->shape.features;
    source->inputs[source->input_count++] = (Input){name, is_field, *used, count};
    *used += count;
    return true;
}

bool source_read_others(Source *source, Error *error)
{
    const DataSettings *data = &source->recipe->data;
    return (!*data->valid ||
            source->kind->read(source, data->valid, true, &source->valid, error)) &&
           (!*data->test || source->kind->read(source, data->test, true, &source->test, error));
}

enum { LINE_BYTES = 1024 };

static bool write_new_line(char line[LINE_BYTES], const Buffer *earlier, const char *format,
                           va_list arguments) PRINTF_LIKE(3, 0);

/* Formats a printable line. Returns false if it is among the earlier lines, since each piece of a
 * long file would say the same again. */
static bool write_new_line(char line[LINE_BYTES], const Buffer *earlier, const char *format,
                           va_list arguments)
{
    char raw[LINE_BYTES];
    text_vformat(raw, sizeof raw, format, arguments);
    text_printable(line, LINE_BYTES - 1, raw);
    int length;
    for (const char *rest = earlier->data, *old; (old = text_line(&rest, &length));)
        if ((size_t)length == strlen(line) && text_starts_with(old, line))
            return false;
    return true;
}

void source_note(Source *source, const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    if (write_new_line(line, &source->notes, format, arguments))
        buffer_printf(&source->notes, "%s\n", line);
    va_end(arguments);
}

void source_warn(Source *source, const char *id, const char *format, ...)
{
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    if (write_new_line(line, &source->warnings.lines, format, arguments))
        warnings_add(&source->warnings, id, line);
    va_end(arguments);
}

void source_warn_of_similar_values(Source *source, const char *column, const Dictionary *values)
{
    for (size_t i = 0; i < values->count; i++) {
        const char *value = values->words[i];
        Label stem =
            text_label("%.*s", text_ends_with(value, ".") ? (int)strlen(value) - 1 : 0, value);
        if (*stem.text && dictionary_find(values, stem.text) != DICTIONARY_ABSENT) {
            source_warn(source, "similar-values",
                        "column \"%s\" has both \"%s\" and \"%s\", which count as different",
                        text_excerpt(column).text, stem.text, text_excerpt(value).text);
            return;
        }
    }
}

void source_drop(Source *source, const char *path, size_t line, const char *reason)
{
    dropped_add(&source->dropped, path, line, reason);
}

void source_set_phase(const Source *source, const char *phase)
{
    if (source->listener.hear)
        source->listener.hear(source->listener.context, phase);
}

void source_reading(const Source *source, const char *path)
{
    source_set_phase(source, text_label("reading %s", path_name(path).text).text);
}

void source_progress(const Source *source, const char *path, double share, uint64_t rows)
{
    source_set_phase(source, text_label("reading %.40s: %s%s rows", path_name(path).text,
                                        share > 0 ? text_label("%.0f%%, ", 100 * share).text : "",
                                        number_count((double)rows).text)
                                 .text);
}
