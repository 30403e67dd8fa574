#include "engine/eval/batch_report.h"

#include <nettle/base64.h>

#include "engine/base/number.h"
#include "engine/eval/report.h"
#include "engine/run/batches.h"

enum { MOST_TOKENS = 512, MOST_VALUES = 8, WHITE = 255 };

typedef struct ShownRow {
    size_t row;
    double loss;
} ShownRow;

typedef struct Spread {
    double low, high, sum;
    size_t count, nonfinite;
} Spread;

static json_t *any_number(double value)
{
    return isfinite(value) ? json_real(value) : json_string(isnan(value) ? "NaN" : "Infinity");
}

/* The first rows or, with `by_loss`, those of highest loss. */
static size_t choose_rows(ShownRow *rows, const Learner *learner, bool by_loss)
{
    size_t count = 0, token = 0;
    for (size_t row = 0; row < learner->batch.rows; row++) {
        double loss = learner_row_loss(learner, row, &token);
        size_t place = count;
        for (; by_loss && place > 0 && isfinite(rows[place - 1].loss) &&
               !(loss <= rows[place - 1].loss);
             place--)
            rows[place] = rows[place - 1];
        rows[place] = (ShownRow){row, loss};
        count = MIN(count + 1, BATCH_SHOWN_ROWS);
    }
    return count;
}

static Spread spread_of(const float *values, size_t count)
{
    Spread spread = {INFINITY, -INFINITY, .count = count};
    for (const float *value = values; value < values + count; value++) {
        spread.nonfinite += !isfinite(*value);
        if (!isfinite(*value))
            continue;
        spread.low = fmin(spread.low, *value);
        spread.high = fmax(spread.high, *value);
        spread.sum += *value;
    }
    return spread;
}

static json_t *summarise(const char *name, const float *values, size_t rows, size_t width)
{
    const Spread spread = spread_of(values, rows * width);
    return json_pack("{ss s[II] ss so so so sI}", "name", name, "shape", (json_int_t)rows,
                     (json_int_t)width, "dtype", "float32", "min", json_from_number(spread.low),
                     "max", json_from_number(spread.high), "mean",
                     json_from_number(spread.sum / (double)(spread.count - spread.nonfinite)),
                     "nonfinite", (json_int_t)spread.nonfinite);
}

/* The darkest value of the batch is black, and the brightest white, which undoes any scaling. */
static json_t *picture_of(const float *features, ImageShape shape, const Spread *spread)
{
    size_t stride = CEIL_DIV(MAX(shape.height, shape.width), BATCH_LONGEST_SIDE), count = 0;
    uint8_t pixels[3 * BATCH_LONGEST_SIDE * BATCH_LONGEST_SIDE];
    char text[BASE64_ENCODE_RAW_LENGTH(sizeof pixels)];
    for (size_t y = 0; y < shape.height; y += stride) {
        for (size_t x = 0; x < shape.width; x += stride) {
            const float *pixel = features + (y * shape.width + x) * shape.channels;
            for (size_t channel = 0; channel < shape.channels; channel++) {
                double level = (pixel[channel] - spread->low) / (spread->high - spread->low);
                pixels[count++] = (uint8_t)lround(WHITE * fmin(1, fmax(0, level)));
            }
        }
    }
    base64_encode_raw(text, count, pixels);
    return json_pack("{sI sI sI ss%}", "width", (json_int_t)CEIL_DIV(shape.width, stride), "height",
                     (json_int_t)CEIL_DIV(shape.height, stride), "channels",
                     (json_int_t)shape.channels, "pixels", text, BASE64_ENCODE_RAW_LENGTH(count));
}

static json_t *decoded(const Source *source, const int32_t *ids, size_t count)
{
    Buffer text = {0};
    source->kind->decode(source, ids, MIN(count, MOST_TOKENS), &text);
    json_t *string = json_from_text(text.length ? text.data : "");
    buffer_free(&text);
    return string;
}

/* A language model's label is the part of its text that counts in the loss. */
static void add_tokens(json_t *described, const Source *source, const Batch *batch, size_t row)
{
    const TokenCounts counts = batch->lengths[row];
    size_t given = source->task.kind == TASK_TRANSLATION ? counts.first : token_total(counts);
    int32_t answers[MOST_TOKENS];
    for (size_t i = 0; i < MIN(counts.predicted, MOST_TOKENS); i++)
        answers[i] = (int32_t)batch->answers[row * batch->shape.predicted + i];
    json_object_set_new(described, "text", decoded(source, batch_tokens(batch, row), given));
    if (task_predicts_tokens(&source->task))
        json_object_set_new(described, "label", decoded(source, answers, counts.predicted));
}

static json_t *inputs_as_text(const Source *source, const Batch *batch, size_t row)
{
    const float *features = batch->features + row * batch->shape.features;
    const int32_t *ids = batch->ids + row * batch->shape.fields;
    char text[1024] = "";
    for (const Input *input = source->inputs; input < source->inputs + source->input_count; input++)
        if (input->count)
            text_append(text, sizeof text, "%s%s=%s%s", *text ? "  " : "", input->name,
                        input->is_field ? text_label("#%d", ids[input->first]).text
                                        : number_brief(features[input->first]).text,
                        input->count > 1 ? ",..." : "");
    for (size_t i = 0; !source->input_count && i < MIN(batch->shape.features, MOST_VALUES); i++)
        text_append(text, sizeof text, "%s%s", i ? " " : "", number_brief(features[i]).text);
    return json_from_text(text);
}

static json_t *describe_row(const Learner *learner, ShownRow shown, const Spread *spread)
{
    const Source *source = &learner->source;
    const Batch *batch = &learner->batch;
    json_t *described =
        json_pack("{sI so}", "row", (json_int_t)shown.row, "loss", any_number(shown.loss));
    if (source->kind->reports_lines && source->train.lines)
        json_object_set_new(
            described, "line",
            json_integer((json_int_t)source->train.lines[batch->examples[shown.row]]));
    if (!task_predicts_tokens(&source->task)) {
        const Mistake row = report_describe(learner, &source->train, shown.row);
        json_object_set_new(described, "label", json_from_text(row.target.text));
        json_object_set_new(described, "prediction", json_from_text(row.prediction.text));
    }
    if (source->image.channels)
        json_object_set_new(
            described, "image",
            picture_of(batch->features + shown.row * batch->shape.features, source->image, spread));
    else if (batch->shape.tokens && source->kind->decode)
        add_tokens(described, source, batch, shown.row);
    else
        json_object_set_new(described, "text", inputs_as_text(source, batch, shown.row));
    return described;
}

json_t *batch_report(const Learner *learner, const char *reason)
{
    const Batch *batch = &learner->batch;
    const Spread spread = spread_of(batch->features, batch->rows * batch->shape.features);
    ShownRow shown[BATCH_SHOWN_ROWS + 1];
    json_t *rows = json_array(), *tensors = json_array();
    for (size_t i = 0, count = choose_rows(shown, learner, *reason); i < count; i++)
        json_array_append_new(rows, describe_row(learner, shown[i], &spread));
    if (batch->shape.features)
        json_array_append_new(
            tensors, summarise("input", batch->features, batch->rows, batch->shape.features));
    if (!task_predicts_tokens(&learner->source.task))
        json_array_append_new(
            tensors, summarise("output", learner->outputs, batch->rows, learner->model.outputs));
    return json_pack("{sI so ss sI so so}", "step", (json_int_t)learner->batch_update, "loss",
                     any_number(learner_loss(learner)), "reason", reason, "count",
                     (json_int_t)batch->rows, "tensors", tensors, "rows", rows);
}
