#include "engine/script/state/export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zlib.h>

#include "engine/formats/safetensors.h"
#include "engine/run/directory.h"

#define COPY_PREFIX "copy."

static bool find_checkpoint(const char *run, const RunStatus *status, int64_t *step, Error *error)
{
    CheckpointList list = run_checkpoints(run);
    int64_t wanted = *step;
    *step = wanted == FROM_BEST                   ? status->best_step
            : wanted == FROM_NEWEST && list.count ? list.steps[list.count - 1]
                                                  : wanted;
    free(list.steps);
    if (*step > 0 && path_exists(run_checkpoint_path(run, *step).text))
        return true;
    if (wanted >= 0)
        return error_input(error, "%s has no checkpoint of step %" PRId64, run, wanted);
    return error_input(error, "%s has no %scheckpoint", run, wanted == FROM_BEST ? "best " : "");
}

/* Stoker 0.1.0 wrote no checksum. */
static bool verify(const Safetensors *file, Error *error)
{
    const char *stored = safetensors_metadata(file, "crc32");
    uLong sum =
        crc32_z(0, file->mapping.bytes + file->data_offset, file->mapping.size - file->data_offset);
    return !*stored || text_equal(stored, text_label("%08lx", sum).text) ||
           error_input(error, "%s is damaged: its bytes have changed", file->path.text);
}

/* Adds the names of the tensors in a stored optimizer's state. */
static void add_state_names(const json_t *state, json_t *names)
{
    const char *key;
    size_t i;
    const json_t *part;
    if (*json_text_at(state, "tensor"))
        json_object_set_new(names, json_text_at(state, "tensor"), json_true());
    json_object_foreach ((json_t *)state, key, part)
        add_state_names(part, names);
    json_array_foreach (state, i, part)
        add_state_names(part, names);
}

/* Returns the entries of the file's header that are weights, with those that are tied to them. */
static json_t *weights_in(const Safetensors *file)
{
    json_t *states =
        json_parse_python(safetensors_metadata(file, "optimizers"),
                          strlen(safetensors_metadata(file, "optimizers")), &(Error){0});
    json_t *tied = json_loads(safetensors_metadata(file, "tied"), 0, NULL);
    json_t *others = json_pack("{sb}", "__metadata__", true), *weights = json_object(), *entry;
    const char *name;
    add_state_names(states, others);
    json_object_foreach (file->header, name, entry)
        if (!json_object_get(others, name))
            json_object_set(weights, name, entry);
    json_object_foreach (tied, name, entry)
        json_object_set(weights, name, json_object_get(file->header, json_to_text(entry)));
    json_decref(states);
    json_decref(tied);
    json_decref(others);
    return weights;
}

/* Returns the name in the export, or NULL for a weight that is left out. */
static const char *exported_name(const char *name, const char *model, bool has_several)
{
    bool is_copy = text_starts_with(name, COPY_PREFIX);
    const char *rest = name + (is_copy ? strlen(COPY_PREFIX) : 0);
    if (!model)
        return is_copy ? NULL : name;
    Label prefix = text_label("%s.", model);
    return (is_copy || has_several) && text_starts_with(rest, prefix.text)
               ? rest + strlen(prefix.text)
               : NULL;
}

static Label models_in(const json_t *weights, bool has_several)
{
    Dictionary models = {0};
    Label list = {""};
    const char *name;
    const json_t *entry;
    json_object_foreach ((json_t *)weights, name, entry) {
        bool is_copy = text_starts_with(name, COPY_PREFIX);
        const char *rest = name + (is_copy ? strlen(COPY_PREFIX) : 0);
        if (is_copy || has_several)
            dictionary_add(&models, text_label("%.*s", (int)strcspn(rest, "."), rest).text);
    }
    for (size_t i = 0; i < models.count; i++)
        text_append(list.text, sizeof list.text, "%s%s", i ? ", " : "",
                    text_excerpt(models.words[i]).text);
    dictionary_free(&models);
    return list;
}

static bool span_of(const Safetensors *file, const json_t *entry, size_t *start, size_t *length,
                    Error *error)
{
    const json_t *offsets = json_object_get(entry, "data_offsets");
    json_int_t first = json_integer_value(json_array_get(offsets, 0));
    json_int_t end = json_integer_value(json_array_get(offsets, 1));
    *start = file->data_offset + (size_t)first;
    *length = (size_t)end - (size_t)first;
    return (0 <= first && first <= end && (size_t)end <= file->mapping.size - file->data_offset) ||
           error_input(error, "%s is damaged: it is cut short", file->path.text);
}

static bool write_chosen(const Safetensors *from, const json_t *chosen, const char *path,
                         Error *error)
{
    json_t *header = json_pack("{s{ss}}", "__metadata__", "format", "pt"), *entry;
    const char *name;
    size_t start = 0, length = 0, offset = 0;
    bool ok = true;
    json_object_foreach ((json_t *)chosen, name, entry) {
        json_t *moved = json_copy(entry);
        ok = ok && span_of(from, entry, &start, &length, error);
        json_object_set_new(
            moved, "data_offsets",
            json_pack("[II]", (json_int_t)offset, (json_int_t)offset + (json_int_t)length));
        json_object_set_new(header, name, moved);
        offset += length;
    }
    char *text = json_dumps(header, JSON_COMPACT);
    uint64_t padded = text ? CEIL_DIV(strlen(text), 8) * 8 : 0;
    Buffer head = {0};
    File file = {0};
    buffer_append(&head, &padded, sizeof padded);
    buffer_printf(&head, "%-*s", (int)padded, text ? text : "");
    ok = ok && ((text && !head.failed) || error_memory(error)) && file_open(&file, path, error) &&
         file_write(&file, head.data, head.length, error);
    json_object_foreach ((json_t *)chosen, name, entry)
        ok = ok && span_of(from, entry, &start, &length, error) &&
             file_write(&file, from->mapping.bytes + start, length, error);
    ok = ok && file_sync(&file, error);
    file_close(&file);
    buffer_free(&head);
    free(text);
    json_decref(header);
    return ok;
}

static bool export_from(const Safetensors *file, ScriptExport *export, const char *path,
                        Error *error)
{
    bool has_several = strtol(safetensors_metadata(file, "models"), NULL, 10) > 1;
    json_t *weights = weights_in(file), *chosen = json_object(), *entry;
    const char *name;
    json_object_foreach (weights, name, entry)
        if (exported_name(name, export->model, has_several))
            json_object_set(chosen, exported_name(name, export->model, has_several), entry);
    Label models = models_in(weights, has_several);
    if (has_several && !export->model)
        text_format(export->advice, sizeof export->advice,
                    "the script has several models, so each name starts with its model's; --model "
                    "exports one of %s",
                    models.text);
    if (text_equal(safetensors_metadata(file, "frozen"), "left out"))
        TEXT_COPY(export->advice, "checkpoints leave out the frozen weights, so load the file over "
                                  "the pretrained model, with strict=False");
    bool ok =
        json_object_size(chosen)
            ? write_chosen(file, chosen, path, error)
            : error_input(error, "--model %s: the checkpoint has %s%s",
                          text_excerpt(export->model ? export->model : "").text,
                          *models.text ? "" : "only the one model; give no --model", models.text);
    json_decref(weights);
    json_decref(chosen);
    return ok;
}

bool script_export(const char *run, const RunStatus *status, ScriptExport *export, const char *path,
                   Error *error)
{
    Safetensors file = {0};
    bool ok = find_checkpoint(run, status, &export->step, error) &&
              safetensors_open(&file, run_checkpoint_path(run, export->step).text, error) &&
              verify(&file, error) && export_from(&file, export, path, error);
    safetensors_close(&file);
    return ok;
}
