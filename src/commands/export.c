/* stoker export */
#include <signal.h>
#include <unistd.h>

#include "engine/base/staging.h"
#include "engine/nn/lora.h"
#include "engine/script/state/export.h"
#include "engine/sweep/sweep.h"
#include "src/commands/commands.h"
#include "src/loading.h"
#include "src/output.h"

static bool choose(const Options *options, const char *path, ExportChoice *choice, Error *error)
{
    const char *format = options->format                     ? options->format
                         : path_has_extension(path, ".gguf") ? "gguf"
                                                             : "merged";
    const char *type = options->dtype ? options->dtype : "float32";
    *choice = (ExportChoice){text_equal(format, "peft")   ? EXPORT_PEFT
                             : text_equal(format, "gguf") ? EXPORT_GGUF
                                                          : EXPORT_MERGED,
                             text_equal(type, "bfloat16")  ? FLOAT_BF16
                             : text_equal(type, "float16") ? FLOAT_F16
                                                           : FLOAT_32};
    if (!text_among(format, "merged|peft|gguf"))
        return error_input(error, "--format %s: give merged, peft or gguf",
                           text_excerpt(format).text);
    return text_among(type, "float32|bfloat16|float16") ||
           error_input(error, "--dtype %s: give float32, bfloat16 or float16",
                       text_excerpt(type).text);
}

/*
 * If the export rounds the weights, also opens the run's validation data, if it still exists, to
 * measure the effect.
 */
static bool open_model(Predictor *predictor, Path *run, const Options *options, bool rounds,
                       Error *error)
{
    Error lack = {0};
    if (rounds && loading_open(predictor, run, options,
                               (PredictorRequest){.device = "cpu", .labelled = true}, &lack))
        return true;
    if (rounds)
        predictor_close(predictor);
    bool ok = loading_open(predictor, run, options,
                           (PredictorRequest){.device = "cpu", .without_data = true}, error);
    if (ok && rounds)
        source_warn(&predictor->learner.source, "rounding-not-measured",
                    "the effect of rounding is not measured: %s", lack.message);
    return ok;
}

static bool measure_rounding(Predictor *predictor, const Options *options, DType dtype, Label *said,
                             Error *error)
{
    Metrics before = {0}, after = {0};
    const Metric *known = metrics_find(&predictor->validation, "loss");
    if (dtype == FLOAT_32 && known)
        *said = text_label("validation loss %.6f, with no rounding", known->value);
    if (dtype == FLOAT_32 || !predictor->split->rows)
        return true;
    bool ok = predictor_score(predictor, &before, error) &&
              lora_merge_all(&predictor->learner.model.parameters, dtype, error) &&
              predictor_score(predictor, &after, error);
    if (ok)
        *said = text_label("validation loss %.6f before rounding to %s, and %.6f after",
                           metrics_find(&before, "loss")->value, options->dtype,
                           metrics_find(&after, "loss")->value);
    return ok;
}

static Staging staging; /* static for the signal handler */

/* An interrupted export could leave gigabytes in its hidden folder. The process becomes a shell
 * that deletes the folder and then dies of the signal, because exec is safe in a handler and stops
 * every thread that may still be writing there. */
static void clean_up_and_die(int number)
{
    const char *name = number == SIGHUP ? "HUP" : number == SIGINT ? "INT" : "TERM";
    execl("/bin/sh", "sh", "-c", "rm -rf -- \"$1\"; kill -s $2 $$", "sh", staging.hidden.text, name,
          (char *)NULL);
    _exit(ERROR_FAILED);
}

/* A signal that is ignored, as under nohup, stays ignored. */
static void handle_interruptions(void (*handler)(int number))
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before, after = {.sa_handler = handler, .sa_flags = SA_NODEFER};
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &after, NULL);
    }
}

static bool begin_writing(const char *path, bool is_folder, Error *error)
{
    bool ok = staging_open(&staging, path, is_folder, error);
    if (ok)
        handle_interruptions(clean_up_and_die);
    return ok;
}

/* Moving the files into place takes a moment, and is not interrupted. */
static bool end_writing(bool written, Error *error)
{
    handle_interruptions(SIG_IGN);
    bool ok = written && staging_publish(&staging, error);
    if (!ok)
        staging_reword(&staging, error);
    staging_close(&staging);
    return ok;
}

static bool export_script(const char *run, const RunStatus *status, const Options *options,
                          Error *error)
{
    const char *path = options->arguments.items[1];
    ScriptExport export = {.model = options->model};
    if (!path_has_extension(path, ".safetensors") || options->format || options->dtype ||
        options->overrides.count)
        return error_input(error,
                           "%s is the run of a script, so Stoker can export only its weights, as "
                           "they are: give FILE.safetensors, and no --format, --dtype or --set",
                           run);
    bool ok = command_parse_from(&export.step, options->from, error) &&
              begin_writing(path, false, error) &&
              script_export(run, status, &export, staging.path.text, error);
    if (!end_writing(ok, error))
        return false;
    if (*export.advice)
        fprintf(stderr, "warning: %s\n", export.advice);
    printf("%s has the weights of step %lld\n", path_quoted(path).text, (long long)export.step);
    return true;
}

bool do_export(const Options *options, Error *error)
{
    const char *path = options->arguments.items[1];
    ExportChoice choice;
    bool is_onnx = path_has_extension(path, ".onnx");
    Path run;
    RunStatus status;
    if (sweep_find_model(options->arguments.items[0], &run, error) &&
        status_read(run.text, &status, error) && status_is_script(&status))
        return export_script(run.text, &status, options, error);
    if (options->model)
        return error_input(error, "--model is for a script's run");
    if (!choose(options, path, &choice, error))
        return false;
    if (is_onnx && (options->format || options->dtype))
        return error_input(error, "an ONNX file takes no --format or --dtype");
    if (!*path)
        return error_input(error, "the path to export to is empty");
    bool is_file = is_onnx || (choice.format == EXPORT_GGUF && path_has_extension(path, ".gguf"));
    Predictor predictor = {0};
    Label loss = {""};
    bool ok =
        begin_writing(path, !is_file, error) &&
        open_model(&predictor, &run, options, choice.dtype != FLOAT_32, error) &&
        (is_onnx ? predictor_export_onnx(&predictor, staging.path.text, error)
                 : predictor_can_export(&predictor, choice, error) &&
                       (!predictor.learner.model.family->export_as ||
                        measure_rounding(&predictor, options, choice.dtype, &loss, error)) &&
                       predictor_export(&predictor, run.text, staging.path.text, choice, error));
    if ((ok = end_writing(ok, error))) {
        output_warnings(&predictor.learner.source.warnings.lines);
        printf("%s has the weights of step %lld%s%s\n", path_quoted(path).text,
               (long long)predictor.step, *loss.text ? ": " : "", loss.text);
    }
    predictor_close(&predictor);
    return ok;
}
