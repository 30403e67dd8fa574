/* stoker eval and predict: a run's model on data. */
#include "engine/base/number.h"
#include "engine/predict/predictor.h"
#include "engine/run/command.h"
#include "engine/sweep/sweep.h"
#include "src/commands/commands.h"
#include "src/output.h"

/* With more classes than this, only the prediction's own probability is printed. */
enum { MOST_PROBABILITIES = 100 };

static bool open_predictor(Predictor *predictor, Path *run, const Options *options, bool labelled,
                           Error *error)
{
    const TextList *arguments = &options->arguments;
    const char *data = arguments->count > 1 ? arguments->items[1] : labelled ? NULL : "-";
    PredictorRequest request = {run->text,
                                .data = data && text_equal(data, "-") ? "/dev/stdin" : data,
                                .labelled = labelled,
                                .overrides = options->overrides,
                                .device = options->device,
                                .threads = options->threads};
    *predictor = (Predictor){0};
    if (!sweep_find_model(arguments->items[0], run, error) ||
        !command_parse_from(&request.from, options->from, error) ||
        !predictor_open(predictor, &request, error))
        return false;
    output_warnings(&predictor->warnings);
    return true;
}

bool do_eval(const Options *options, Error *error)
{
    Predictor predictor;
    Path run;
    Metrics metrics;
    bool ok = open_predictor(&predictor, &run, options, true, error) &&
              predictor_score(&predictor, &metrics, error);
    if (ok && options->json) {
        json_t *report =
            json_pack("{so sI sI}", "run", json_from_text(run.text), "step",
                      (json_int_t)predictor.step, "rows", (json_int_t)predictor.split->rows);
        metrics_to_json(&metrics, report);
        output_json(report);
    } else if (ok) {
        printf("%zu rows, with the weights of step %lld\n", predictor.split->rows,
               (long long)predictor.step);
        for (const Metric *f = metrics.items; f < metrics.items + metrics.count; f++)
            printf("  %-16s %s%s%s\n", f->name, number_brief(f->value).text, *f->unit ? " " : "",
                   f->unit);
    }
    predictor_close(&predictor);
    return ok;
}

static void print_header(const Task *task)
{
    size_t classes = task->predicts_probability ? 0 : task_classes(task);
    fputs(classes > MOST_PROBABILITIES ? "prediction,probability" : "prediction", stdout);
    for (size_t i = 0; classes <= MOST_PROBABILITIES && i < classes; i++) {
        putchar(',');
        output_csv(path_format("p_%s", task->labels.words[i]).text);
    }
    for (size_t i = 0; task->target_count > 1 && i < task->target_count; i++) {
        putchar(',');
        output_csv(task->targets[i].name);
    }
    putchar('\n');
}

static void print_class(const Task *task, const float *logits, size_t width)
{
    size_t classes = task_classes(task), predicted = logits_class(logits, width);
    double log_total = logits_log_total(logits, width);
    if (task->predicts_probability) {
        fputs(number_exact_float((float)exp(logits_log_probability(logits, width, 1, log_total)))
                  .text,
              stdout);
        return;
    }
    output_csv(task->labels.words[predicted]);
    for (size_t i = 0; i < classes; i++)
        if (classes <= MOST_PROBABILITIES || i == predicted)
            printf(",%s", number_exact_float(
                              (float)exp(logits_log_probability(logits, width, i, log_total)))
                              .text);
}

/* A float of the standardised value holds more than a float of one far from 0 would show. */
static void print_values(const Task *task, const float *outputs, size_t width)
{
    for (size_t i = 0; i < width + (width > 1); i++) {
        size_t target = i ? i - 1 : 0;
        double value = task_value(task, target, outputs[target]);
        double spare = log10(fmax(1, fabs(value) / task->targets[target].deviation));
        printf("%s%.*g", i ? "," : "", 8 + (int)fmin(spare, 9), value);
    }
}

static bool print_rows(Learner *learner, const Split *split, Error *error)
{
    const Task *task = &learner->source.task;
    size_t width = learner->model.outputs;
    print_header(task);
    for (size_t first = 0; first < split->rows; first += learner->batch.rows) {
        if (!learner_infer(learner, split, first, false, error))
            return false;
        for (size_t row = 0; row < learner->batch.rows; row++) {
            (task_classes(task) ? print_class : print_values)(task, learner->outputs + row * width,
                                                              width);
            putchar('\n');
        }
    }
    return true;
}

static bool print_translations(Learner *learner, const Split *split, Error *error)
{
    Buffer hypothesis = {0};
    bool ok = true;
    for (size_t first = 0; ok && first < split->rows; first += learner->batch.rows) {
        ok = learner_take(learner, split, first, error) && learner_translate(learner, error);
        for (size_t row = 0; ok && row < learner->batch.rows; row++)
            if ((ok = learner_decode(learner, row, &hypothesis, error)))
                output_line(hypothesis.data);
    }
    buffer_free(&hypothesis);
    return ok;
}

bool do_predict(const Options *options, Error *error)
{
    Predictor predictor;
    Path run;
    bool ok = open_predictor(&predictor, &run, options, false, error) &&
              (predictor.learner.source.task.kind == TASK_TRANSLATION
                   ? print_translations
                   : print_rows)(&predictor.learner, predictor.split, error);
    predictor_close(&predictor);
    return ok;
}
