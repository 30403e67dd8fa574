#include "engine/train/job/piped_data.h"

#include "engine/base/file_stream.h"
#include "engine/formats/run_files.h"

static bool copy_stream(const char *from, const char *to, Error *error)
{
    FileStream stream;
    File file;
    bool ok = file_stream_open(&stream, from, error) && folder_make(path_folder(to).text, error) &&
              file_begin_replace(&file, to, error);
    if (ok && !(ok = file_stream_copy(&stream, &file, error)))
        file_abandon(&file);
    file_stream_close(&stream);
    return ok && file_commit(&file, FILE_DURABLE, error);
}

bool piped_data_keep(Trainer *trainer, Error *error)
{
    Recipe *recipe = &trainer->recipe;
    const char *run = trainer->run->path.text;
    DataSettings *data = &recipe->data;
    const struct {
        const char *name, **path;
    } files[] = {{"train", &data->train},
                 {"train-second", &data->train_second},
                 {"train-labels", &data->train_labels},
                 {"valid", &data->valid},
                 {"valid-second", &data->valid_second},
                 {"valid-labels", &data->valid_labels},
                 {"test", &data->test},
                 {"test-second", &data->test_second},
                 {"test-labels", &data->test_labels}};
    Path assets = path_folder(path_join(path_absolute(run).text, RUN_ASSETS).text);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!file_stream_is_passing(*files[i].path))
            continue;
        Path copy = path_format("%s/" PIPED_COPY "%s", assets.text, files[i].name);
        trainer_set_phase(trainer, text_label("reading %s", path_name(*files[i].path).text).text);
        if (!copy_stream(*files[i].path, copy.text, error))
            return false;
        /* Ctrl-C also ends the program that writes to the pipe, which looks like the data's end. */
        if (queue_holds(trainer->run->queue, COMMAND_STOP))
            return error_failed(error,
                                "stopped while reading the pipe, so the data may be cut short");
        if (!(*files[i].path = arena_string(&recipe->arena, copy.text)))
            return error_memory(error);
        if (!journal_set_recipe(&trainer->journal, recipe, error) ||
            !trainer_write_settings(trainer, error))
            return false;
    }
    return true;
}
