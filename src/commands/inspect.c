/* stoker inspect */
#include <inttypes.h>

#include "engine/base/number.h"
#include "engine/eval/evaluator.h"
#include "engine/learner/plan.h"
#include "engine/models/model.h"
#include "src/commands/commands.h"
#include "src/output.h"
#include "src/recipes.h"

static json_t *lines_to_json(const Buffer *lines)
{
    json_t *array = json_array();
    int length;
    for (const char *rest = lines->data, *line; (line = text_line(&rest, &length));)
        json_array_append_new(array, json_stringn(line, (size_t)length));
    return array;
}

static bool report_model(json_t *report, Recipe *recipe, const Source *source, Error *error)
{
    Model model = {0};
    Plan plan = {0};
    bool ok = model_fill_data_defaults(recipe, source, error) &&
              model_build(&model, recipe, NULL, source, error) &&
              plan_make(&plan, recipe, &source->train, error) &&
              evaluator_init(&(Evaluator){0}, recipe, &source->task, error);
    const Parameters *parameters = &model.parameters;
    json_t *layers = json_array();
    for (size_t i = 0; i < parameters->layer_count; i++)
        json_array_append_new(layers, json_pack("{ss sI}", "name", parameters->layers[i].name.text,
                                                "parameters",
                                                (json_int_t)parameters->layers[i].range.count));
    if (ok)
        json_object_update_new(
            report,
            json_pack("{ss so sI sI sI sI ss sI sO}", "task", task_name(&source->task), "labels",
                      json_from_words(&source->task.labels), "train_rows",
                      (json_int_t)source->train.rows, "valid_rows", (json_int_t)source->valid.rows,
                      "steps", (json_int_t)plan.steps, "batch_size",
                      (json_int_t)recipe->train.batch_size, "model", model.summary.text,
                      "parameters", (json_int_t)parameters->trained, "layers", layers));
    json_decref(layers);
    plan_free(&plan);
    model_free(&model);
    return ok;
}

static Label date_detail(const json_t *column)
{
    Label detail =
        text_label("in days, deviation %s", number_brief(json_number_at(column, "deviation")).text);
    const char *part;
    json_t *values;
    json_object_foreach (json_object_get(column, "calendar"), part, values)
        text_append(detail.text, sizeof detail.text, ", %s", part);
    return detail;
}

static Label column_detail(const json_t *column)
{
    double categories = json_number_at(column, "categories"), mean = json_number_at(column, "mean");
    if (!isnan(categories))
        return text_label("%.0f categories, %s", categories,
                          json_is_true(json_object_get(column, "embedded")) ? "embedded"
                                                                            : "one-hot");
    if (text_equal(json_text_at(column, "type"), "date") && !isnan(mean))
        return date_detail(column);
    if (!isnan(mean))
        return text_label("mean %s, deviation %s", number_brief(mean).text,
                          number_brief(json_number_at(column, "deviation")).text);
    double values = json_number_at(column, "values");
    return isnan(values) ? (Label){""} : text_label("%.0f values", values);
}

static void print_columns(const json_t *columns)
{
    int width = (int)strlen("column");
    size_t i;
    const json_t *column;
    json_array_foreach (columns, i, column)
        width = MAX(width, output_width(text_excerpt(json_text_at(column, "name")).text));
    printf("\n%-*s  %-9s %-9s %8s  %s\n", width, "column", "type", "role", "missing",
           "what; why (the setting that changes it)");
    json_array_foreach (columns, i, column) {
        Path detail = path_format("%s", column_detail(column).text);
        const char *reason = json_text_at(column, "reason"),
                   *setting = json_text_at(column, "setting");
        text_append(detail.text, sizeof detail.text, "%s%s%s%s%s",
                    *detail.text && *reason ? "; " : "", reason, *setting ? " (" : "", setting,
                    *setting ? ")" : "");
        output_padded(text_excerpt(json_text_at(column, "name")).text, width);
        printf("  %-9s %-9s %8lld%s%s\n", json_text_at(column, "type"),
               json_text_at(column, "role"), json_integer_value(json_object_get(column, "missing")),
               *detail.text ? "  " : "", detail.text);
    }
}

/* Prints a text with its line breaks. Every other control code is spelt out. */
static void print_text(const char *text)
{
    while (*text) {
        const char *start = text;
        bool ends_line = text_next(&text) == '\n';
        Label shown;
        text_printable(shown.text, sizeof shown.text,
                       text_label("%.*s", (int)(text - start), start).text);
        fputs(ends_line ? "\n  " : shown.text, stdout);
    }
}

/* Prints a language model's example, with the learnt tokens marked. */
static void print_example(const json_t *example)
{
    printf("\nLine %.0f as the model reads it, in %zu tokens; those within [[ ]] are learnt:\n  ",
           json_number_at(example, "line"), json_array_size(json_object_get(example, "ids")));
    size_t i;
    const json_t *part;
    json_array_foreach (json_object_get(example, "parts"), i, part) {
        bool learnt = json_is_true(json_object_get(part, "learnt"));
        fputs(learnt ? "[[" : "", stdout);
        print_text(json_text_at(part, "text"));
        fputs(learnt ? "]]" : "", stdout);
    }
    putchar('\n');
}

static void print_report(const json_t *report, const Source *source)
{
    fputs(source->notes.data ? source->notes.data : "", stdout);
    const json_t *columns = json_object_get(report, "columns");
    const json_t *example = json_object_get(report, "example");
    if (json_array_size(columns) || !example)
        print_columns(columns);
    if (example)
        print_example(example);
    if (!json_object_get(report, "layers")) {
        puts("\nWith --target COLUMN, the model is shown too.");
        return;
    }
    printf("\n%s: %s parameters, %.0f steps in batches of %.0f\n", json_text_at(report, "model"),
           number_count(json_number_at(report, "parameters")).text, json_number_at(report, "steps"),
           json_number_at(report, "batch_size"));
    size_t i;
    const json_t *layer;
    json_array_foreach (json_object_get(report, "layers"), i, layer)
        printf("  %-14s %12.0f\n", json_text_at(layer, "name"),
               json_number_at(layer, "parameters"));
}

bool do_inspect(const Options *options, Error *error)
{
    Recipe recipe;
    Source source = {0};
    bool ok = recipes_from_argument(&recipe, options, error);
    bool aimless = ok && source_kind(&recipe)->opens_without_target && *recipe.data.train &&
                   !*recipe.data.target;
    ok = ok && (aimless || recipe_finish(&recipe, error)) &&
         source_open(&source, &recipe, NULL, NULL, (PhaseListener){0}, error) &&
         (aimless || report_model(source.report, &recipe, &source, error));
    if (ok) {
        output_warnings(&recipe.warnings);
        output_warnings(&source.warnings.lines);
        json_object_update_new(source.report,
                               json_pack("{so so so}", "dropped", dropped_to_json(&source.dropped),
                                         "notes", lines_to_json(&source.notes), "warnings",
                                         lines_to_json(&source.warnings.lines)));
        if (options->json)
            output_json(json_incref(source.report));
        else
            print_report(source.report, &source);
    }
    source_close(&source);
    recipe_free(&recipe);
    return ok;
}
