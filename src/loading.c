#include "src/loading.h"

#include "engine/run/control/command.h"
#include "engine/sweep/sweep.h"
#include "src/output.h"

const char *loading_data(const Options *options, const char *otherwise)
{
    const char *data = options->arguments.count > 1 ? options->arguments.items[1] : otherwise;
    return data && text_equal(data, "-") ? "/dev/stdin" : data;
}

bool loading_open(Predictor *predictor, Path *run, const Options *options, PredictorRequest request,
                  Error *error)
{
    request.run = run->text;
    request.overrides = options->overrides;
    request.device = request.device ? request.device : options->device;
    request.threads = options->threads;
    *predictor = (Predictor){0};
    if (!sweep_find_model(options->arguments.items[0], run, error) ||
        !command_parse_from(&request.from, options->from, error) ||
        !predictor_open(predictor, &request, error))
        return false;
    output_warnings(&predictor->warnings);
    return true;
}
