/* stoker export */
#include <strings.h>

#include "src/commands/commands.h"
#include "src/loading.h"

static bool names_onnx(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ".onnx") == 0;
}

bool do_export(const Options *options, Error *error)
{
    const char *path = options->arguments.items[1];
    Path run;
    Predictor predictor;
    bool ok = loading_open(&predictor, &run, options,
                           (PredictorRequest){.device = "cpu", .without_data = true}, error) &&
              (names_onnx(path) ? predictor_export_onnx(&predictor, path, error)
                                : predictor_export(&predictor, run.text, path, error));
    if (ok)
        printf("%s has the weights of step %lld\n", path_quoted(path).text,
               (long long)predictor.step);
    predictor_close(&predictor);
    return ok;
}
