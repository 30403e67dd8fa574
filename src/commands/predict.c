/* stoker predict */
#include <errno.h>

#include "engine/base/number.h"
#include "engine/learner/generation.h"
#include "src/commands/commands.h"
#include "src/loading.h"
#include "src/output.h"

/* With more classes than this, only the prediction's own probability is printed. */
enum { MOST_PROBABILITIES = 100 };
enum { FEWEST_PROMPTS = 8, MOST_CACHED_TOKENS = 1 << 14 };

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
}

static void print_class(const Task *task, const float *logits, size_t width, double threshold)
{
    size_t classes = task_classes(task), predicted = logits_decide(logits, width, threshold);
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

/*
 * Prints extra digits for a value far from 0: its standardised float is more precise than a float
 * of the value would be.
 */
static void print_values(const Task *task, const float *outputs, size_t width)
{
    for (size_t i = 0; i < width + (width > 1); i++) {
        size_t target = i ? i - 1 : 0;
        double value = task_value(task, target, outputs[target]);
        double spare = log10(fmax(1, fabs(value) / task->targets[target].deviation));
        printf("%s%.*g", i ? "," : "", 8 + (int)fmin(spare, 9), value);
    }
}

typedef struct Printer {
    Learner *learner;
    double threshold;
    Dictionary kept; /* the names that --keep gives */
    bool has_begun;
    size_t turns, cut; /* for a language model: batches so far, and replies that were cut short */
} Printer;

static void begin(Printer *printer)
{
    print_header(&printer->learner->source.task);
    for (size_t i = 0; i < printer->kept.count; i++) {
        putchar(',');
        output_csv(printer->kept.words[i]);
    }
    putchar('\n');
    printer->has_begun = true;
}

static void end_row(const Printer *printer, const char **cells)
{
    for (size_t i = 0; i < printer->kept.count; i++, *cells += strlen(*cells) + 1) {
        putchar(',');
        output_csv(*cells);
    }
    putchar('\n');
}

static bool print_rows(void *context, const Split *split, const char *cells, Error *error)
{
    Printer *printer = context;
    Learner *learner = printer->learner;
    const Task *task = &learner->source.task;
    size_t width = learner->model.outputs;
    if (!printer->has_begun)
        begin(printer);
    for (size_t first = 0; first < split->rows; first += learner->batch.rows) {
        if (!learner_infer(learner, split, first, false, error))
            return false;
        for (size_t row = 0; row < learner->batch.rows; row++) {
            if (task_classes(task))
                print_class(task, learner->outputs + row * width, width, printer->threshold);
            else
                print_values(task, learner->outputs + row * width, width);
            end_row(printer, &cells);
        }
    }
    return fflush(stdout) == 0 ||
           error_failed(error, "cannot write the output: %s", strerror(errno));
}

static bool print_translations(void *context, const Split *split, const char *cells, Error *error)
{
    (void)cells;
    Learner *learner = ((Printer *)context)->learner;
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

/*
 * Generates and prints the replies for some rows of the batch, and steps `row` past them. Each
 * weight is read once for all of them, so it takes as many as keep the cache of keys and values
 * small.
 */
static bool print_some_replies(Printer *printer, size_t *row, const char **cells, Error *error)
{
    const Batch *batch = &printer->learner->batch;
    Generation generation = {.turn = printer->turns++};
    size_t reply = (size_t)printer->learner->source.recipe->eval.reply_tokens, longest = 0;
    for (; *row < batch->rows && generation.count < MOST_PROMPTS; ++*row) {
        longest = MAX(longest, batch->lengths[*row].first + reply);
        if (generation.count >= FEWEST_PROMPTS &&
            (generation.count + 1) * longest > MOST_CACHED_TOKENS)
            break;
        generation_add_tokens(&generation, batch_tokens(batch, *row), batch->lengths[*row].first);
    }
    bool ok = generation_run(&generation, printer->learner, error);
    for (size_t i = 0; ok && i < generation.count; i++) {
        output_csv(generation.texts[i].data);
        end_row(printer, cells);
        printer->cut += generation_is_cut(&generation, i);
    }
    generation_free(&generation);
    fflush(stdout);
    return ok;
}

static bool print_replies(void *context, const Split *split, const char *cells, Error *error)
{
    Printer *printer = context;
    Learner *learner = printer->learner;
    if (!printer->has_begun)
        begin(printer);
    bool ok = true;
    for (size_t first = 0; ok && first < split->rows; first += learner->batch.rows) {
        ok = learner_take(learner, split, first, error);
        for (size_t row = 0; ok && row < learner->batch.rows;)
            ok = print_some_replies(printer, &row, &cells, error);
    }
    return ok;
}

static bool list_kept(Printer *printer, TextList given, Error *error)
{
    for (size_t i = 0; i < given.count; i++) {
        Path names = path_format("%s", given.items[i]);
        for (char *rest = names.text, *name; (name = strsep(&rest, ","));)
            if (dictionary_add(&printer->kept, text_trim(name)) == DICTIONARY_ABSENT)
                return error_memory(error);
    }
    return true;
}

bool do_predict(const Options *options, Error *error)
{
    Predictor predictor;
    Path run;
    Evaluator evaluator;
    Printer printer = {.learner = &predictor.learner};
    Source *source = &predictor.learner.source;
    const char *path = loading_data(options, "-");
    bool ok =
        loading_open(&predictor, &run, options, (PredictorRequest){.without_data = true}, error) &&
        predictor_evaluator(&predictor, &evaluator, error) &&
        list_kept(&printer, options->kept, error);
    if (ok) {
        printer.threshold = evaluator.threshold;
        Pieces pieces = {{printer.kept.words, printer.kept.count},
                         source->task.kind == TASK_TRANSLATION ? print_translations
                         : source->task.kind == TASK_LANGUAGE  ? print_replies
                                                               : print_rows,
                         &printer};
        ok = source_read_pieces(source, path, &pieces, error);
    }
    if (printer.cut)
        source_warn(source, "replies-cut",
                    "replies that reached eval.reply_tokens, and were cut there: %zu", printer.cut);
    if (ok)
        output_warnings(&source->warnings.lines);
    dictionary_free(&printer.kept);
    predictor_close(&predictor);
    return ok;
}
