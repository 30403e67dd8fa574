/* stoker rows */
#include "engine/predict/suspects.h"
#include "engine/sweep/sweep.h"
#include "src/commands/commands.h"
#include "src/output.h"

enum { USUAL_ROWS = 50 };

static void print_row(json_t *row, bool names)
{
    const char *name, *comma = "";
    json_t *value;
    json_object_foreach (row, name, value) {
        fputs(comma, stdout);
        comma = ",";
        if (names || json_is_string(value))
            output_csv(names ? name : json_string_value(value));
        else
            printf(json_is_integer(value) ? "%.0f" : "%.6g",
                   json_is_number(value) ? json_number_value(value) : INFINITY);
    }
    putchar('\n');
}

bool do_rows(const Options *options, Error *error)
{
    Path run;
    if (!sweep_find_model(options->arguments.items[0], &run, error))
        return false;
    const SuspectsRequest request = {run.text, options->step,
                                     options->top    ? (size_t)options->top
                                     : options->step ? SIZE_MAX
                                                     : USUAL_ROWS,
                                     options->device, options->threads};
    Buffer notes = {0};
    json_t *rows = suspects_list(&request, &notes, error);
    output_warnings(&notes);
    buffer_free(&notes);
    if (!rows)
        return false;
    if (options->json) {
        output_json(rows);
        return true;
    }
    if (json_array_size(rows))
        print_row(json_array_get(rows, 0), true);
    else
        puts("line,label,predicted,score");
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i), false);
    json_decref(rows);
    return true;
}
