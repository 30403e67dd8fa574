/* libFuzzer's entry point for each parser. $TARGET names the parser; run.sh builds and runs
 * them. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "engine/base/crc32c.h"
#include "engine/formats/weight_file.h"
#include "engine/registry.h"
#include "engine/run/control/command.h"
#include "engine/run/read/history.h"
#include "engine/run/read/transcript.h"
#include "engine/script/process/failure.h"
#include "engine/script/record/recorder.h"
#include "engine/tokenize/pipeline.h"
#include "engine/train/steer/changes.h"

typedef struct Bytes {
    const uint8_t *at;
    size_t length;
} Bytes;

static Error error;

static void write_file(const char *path, Bytes bytes)
{
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes.at, 1, bytes.length, file) != bytes.length || fclose(file))
        abort();
}

/* Takes what comes before the first "\n--\n" off the input: some targets have two files. */
static Bytes take_part(Bytes *input)
{
    const uint8_t *mark = memmem(input->at, input->length, "\n--\n", 4);
    Bytes part = {input->at, mark ? (size_t)(mark - input->at) : input->length};
    size_t taken = MIN(part.length + 4, input->length);
    *input = (Bytes){input->at + taken, input->length - taken};
    return part;
}

/* Parsing a recipe takes longer than most inputs do. */
static Recipe *parsed_once(Recipe *recipe, const char *text)
{
    if (!recipe->name &&
        !(recipe_init(recipe, &registry, &error) && recipe_parse(recipe, text, "recipe", &error) &&
          recipe_finish(recipe, &error)))
        abort();
    return recipe;
}

/* Reads the file "a" as the recipe says, fills a batch from it, and reads it again as a run would.
 */
static void read_source(size_t variant, const char *text)
{
    static Recipe recipes[2];
    const Recipe *recipe = parsed_once(&recipes[variant], text);
    Source source = {0}, again = {0};
    Batch batch = {0};
    Split split = {0};
    if (source_open(&source, recipe, NULL, NULL, (PhaseListener){0}, &error) &&
        batch_init(&batch, source.shape, MIN(source.train.rows, 8), &error)) {
        for (size_t row = 0; row < batch.rows; row++)
            batch.examples[row] = source.train.rows - 1 - row;
        source_fill(&source, &source.train, &batch, &error);
        json_t *saved = source_save(&source);
        if (source_restore(&again, recipe, saved, &error))
            source_read(&again, "a", false, &split, &error);
        json_decref(saved);
    }
    split_free(&split);
    batch_free(&batch);
    source_close(&again);
    source_close(&source);
}

static void tables(Bytes input)
{
    write_file("a", input);
    read_source(
        input.length % 4 == 0,
        input.length % 4
            ? "data = { train = \"a\"; target = 2; };"
            : "data = { kind = \"parallel\"; train = \"a\"; text = [1, 2]; min_count = 1; };");
}

static void logs(Bytes input)
{
    write_file("a", input);
    read_source(
        0, "data = { kind = \"fields\"; train = \"a\"; target = 1; bucket = 3; min_count = 1; };");
}

static void idx(Bytes input)
{
    write_file("b", take_part(&input));
    write_file("a", input);
    read_source(0, "data = { kind = \"idx\"; train = \"a\"; train_labels = \"b\"; };");
}

static void read_weights(const char *path)
{
    WeightFile *file = weight_file_open(path, &error);
    for (size_t i = 0; file && i < MIN(weight_file_count(file), 50); i++) {
        const ForeignTensor *tensor = weight_file_tensor(file, i);
        size_t count = 1;
        for (size_t axis = 0; axis < tensor->rank; axis++)
            count *= tensor->shape[axis];
        float *values = count < 100000 ? malloc(count * sizeof *values + 1) : NULL;
        if (values)
            weight_file_read(file, tensor, values, &error);
        free(values);
    }
    weight_file_close(file);
}

static void safetensors(Bytes input)
{
    write_file("a.safetensors", input);
    read_weights("a.safetensors");
}

static void pickle(Bytes input)
{
    write_file("a.bin", input);
    read_weights("a.bin");
}

/* The data files stay as they are. */
static void bundle(Bytes input)
{
    write_file("model.ckpt.index", input);
    read_weights("model.ckpt");
}

/* Reads the input as an event file, and then as the message of a record with correct checksums. */
static void events(Bytes input)
{
    Buffer record = {0};
    uint64_t length = input.length;
    buffer_append(&record, &length, sizeof length);
    buffer_append(&record, &(uint32_t){crc32c_masked(&length, sizeof length)}, sizeof(uint32_t));
    buffer_append(&record, input.at, input.length);
    buffer_append(&record, &(uint32_t){crc32c_masked(input.at, input.length)}, sizeof(uint32_t));
    buffer_append(&record, input.at, input.length);
    write_file("events.out.tfevents.1", (Bytes){(uint8_t *)record.data, record.length});
    buffer_free(&record);
    History history = {.reader.folder = {"."}};
    while (history_poll(&history))
        continue;
    history_free(&history);
}

/* The input is a hparams.yaml, then a metrics.csv or a trainer_state.json. */
static void text_logs(Bytes input)
{
    History history = {.reader.folder = {"text"}, .sets_overlaps_aside = true};
    file_remove("text", &error);
    folder_make("text", &error);
    write_file("text/hparams.yaml", take_part(&input));
    write_file(input.length && *input.at == '{' ? "text/trainer_state.json" : "text/metrics.csv",
               input);
    while (history_poll(&history))
        continue;
    history_free(&history);
}

/* The input is what a script prints. It is parsed for metrics, and for the screen. */
static void output(Bytes input)
{
    char *text = strndup((const char *)input.at, input.length);
    LiveRun run = {0};
    Recorder recorder = recorder_start(&run);
    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));)
        recorder_add_line(&recorder, line, 0);
    recorder_show(&recorder);
    recorder_free(&recorder);
    buffer_free(&run.records);
    Transcript transcript = {0};
    transcript_add(&transcript, (const char *)input.at, input.length);
    transcript_free(&transcript);
    free(text);
}

/* The input is the last lines of a script that has failed. */
static void failures(Bytes input)
{
    write_file("output.log", input);
    const int endings[] = {W_EXITCODE(1, 0), W_EXITCODE(2, 0), SIGKILL, SIGSEGV, SIGABRT};
    failure_describe("output.log", 0, endings[input.length % COUNT_OF(endings)], &error);
}

/* The input is a checkpoint's state. It is given a checksum, read back, and resumed from. */
static void checkpoints(Bytes input)
{
    static const char recipe[] = "data = { kind = \"reflectivity\"; valid_examples = 1; }; model = "
                                 "{ hidden = [1]; }; train = { batch_size = 1; };";
    static LiveRun run;
    static Trainer trainer = {.run = &run};
    parsed_once(&trainer.recipe, recipe);
    if (!trainer.learner.backend && !trainer_build(&trainer, "cpu", 1, NULL, &error))
        abort();
    json_t *metadata = json_pack("{ss#}", "state", (const char *)input.at, (int)input.length);
    Checkpoint checkpoint = {0};
    Buffer warnings = {0};
    if (metadata && folder_make("checkpoints", &error) &&
        safetensors_write("checkpoints/step-1.safetensors", &(StoredTensor){0}, 0, metadata,
                          &error) &&
        checkpoint_open(&checkpoint, ".", 1, &warnings, &error)) {
        Journal journal = {0};
        Recipe then = {0};
        journal_rewind(&journal, json_object_get(checkpoint.state, "journal"), false);
        journal_recipe(&journal, ".", &then, &error);
        groups_from_json(&trainer.updater.groups, json_object_get(checkpoint.state, "groups"));
        progress_advance(&checkpoint.progress, 1, 1);
        spark_show(&checkpoint.progress.spark, checkpoint.progress.step, &run.status);
        trainer_restore(&trainer, &checkpoint, &error);
        recipe_free(&then);
        journal_free(&journal);
    }
    checkpoint_close(&checkpoint);
    buffer_free(&warnings);
    json_decref(metadata);
}

static void commands(Bytes input)
{
    char *text = strndup((const char *)input.at, input.length);
    command_parse(&(Command){0}, text, &error);
    free(text);
}

/* Parses the input as a recipe, and as the value of --set. */
static void recipes(Bytes input)
{
    char *text = strndup((const char *)input.at, input.length);
    Recipe recipe;
    Buffer written = {0};
    if (recipe_init(&recipe, &registry, &error) &&
        (recipe_parse(&recipe, text, "recipe", &error) || recipe_override(&recipe, text, &error)) &&
        recipe_finish(&recipe, &error))
        recipe_write(&recipe, &written);
    buffer_free(&written);
    recipe_free(&recipe);
    free(text);
}

/* The input is a text, then a vocab.txt or a tokenizer.json. */
static void tokenizer(Bytes input)
{
    Bytes part = take_part(&input);
    char *text = strndup((const char *)part.at, part.length);
    const char *path = input.length && *input.at == '{' ? "json/tokenizer.json" : "list/vocab.txt";
    Buffer ids = {0};
    folder_make(path_folder(path).text, &error);
    write_file(path, input);
    Pipeline *loaded = pipeline_load_bert(path, &error);
    if (loaded)
        pipeline_encode(loaded, text, strlen(text), &ids, NULL, &error);
    pipeline_free(loaded);
    buffer_free(&ids);
    free(text);
}

/* The input is a text, a tokenizer_config.json, and then a tokenizer.json. */
static void pipeline(Bytes input)
{
    Bytes text = take_part(&input);
    write_file("tokenizer_config.json", take_part(&input));
    write_file("tokenizer.json", input);
    Pipeline *loaded = pipeline_load("tokenizer.json", &error);
    Buffer ids = {0}, spans = {0}, decoded = {0};
    if (loaded &&
        pipeline_encode(loaded, (const char *)text.at, text.length, &ids, &spans, &error)) {
        size_t count = ids.length / sizeof(int32_t);
        for (size_t i = 0; i < count; i++)
            if (((const TokenSpan *)spans.data)[i].end > text.length ||
                !*pipeline_token(loaded, ((const int32_t *)ids.data)[i]))
                abort();
        pipeline_decode(loaded, (const int32_t *)ids.data, count, &decoded);
        if (pipeline_size(loaded) < 10000)
            json_decref(pipeline_to_gguf(loaded, pipeline_size(loaded), &error));
    }
    pipeline_free(loaded);
    buffer_free(&ids);
    buffer_free(&spans);
    buffer_free(&decoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
#define TARGET(name) \
    {                \
#name, name  \
    }
    static const struct {
        const char *name;
        void (*take)(Bytes input);
    } targets[] = {TARGET(tables),   TARGET(logs),     TARGET(idx),       TARGET(safetensors),
                   TARGET(pickle),   TARGET(bundle),   TARGET(events),    TARGET(checkpoints),
                   TARGET(commands), TARGET(recipes),  TARGET(tokenizer), TARGET(text_logs),
                   TARGET(output),   TARGET(failures), TARGET(pipeline)};
    const char *wanted = getenv("TARGET");
    for (size_t i = 0; wanted && i < COUNT_OF(targets); i++)
        if (text_equal(targets[i].name, wanted))
            targets[i].take((Bytes){bytes, length});
    return 0;
}
