/* stoker export */
#include "engine/predict/predictor.h"
#include "engine/run/command.h"
#include "engine/sweep/sweep.h"
#include "src/commands/commands.h"
#include "src/output.h"

bool do_export(const Options *options, Error *error)
{
    const char *folder = options->arguments.items[1];
    Path run;
    Predictor predictor = {0};
    PredictorRequest request = {run.text, .device = "cpu", .without_data = true};
    bool ok = sweep_find_model(options->arguments.items[0], &run, error) &&
              command_parse_from(&request.from, options->from, error) &&
              predictor_open(&predictor, &request, error) &&
              predictor_export(&predictor, run.text, folder, error);
    if (ok) {
        output_warnings(&predictor.warnings);
        printf("%s has the weights of step %lld\n", path_quoted(folder).text,
               (long long)predictor.step);
    }
    predictor_close(&predictor);
    return ok;
}
