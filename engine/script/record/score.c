#include "engine/script/record/score.h"

#include <math.h>
#include <strings.h>

#include "engine/script/printed/printed.h"

/* How suitable a metric is as the monitor, the least suitable first. */
typedef enum Fit {
    FIT_NONE,
    FIT_TEST_ERROR,
    FIT_TEST_SCORE,
    FIT_VALIDATION,
    FIT_VALIDATION_LOSS,
    FIT_NAME,
    FIT_CHOSEN
} Fit;

static const JsonField fields[] = {JSON_FIELD(Score, tag), JSON_FIELD(Score, best_step),
                                   JSON_FIELD(Score, best)};

static const char *name_of(const char *tag)
{
    const char *slash = strchr(tag, '/');
    return slash ? slash + 1 : tag;
}

/* A wanted name with no role, such as "accuracy", means the validation metric if there is one. A
 * printed training loss is never the monitor, because it covers only one batch. */
static Fit fit_of(const Score *score, const char *tag)
{
    bool validates = text_starts_with(tag, "valid/");
    if (*score->wanted.text) {
        Label wanted = printed_tag(score->wanted.text);
        bool has_role = !text_starts_with(wanted.text, "script/");
        if (!strcasecmp(tag, score->wanted.text) || (has_role && !strcasecmp(tag, wanted.text)))
            return FIT_CHOSEN;
        if (!has_role && !strcasecmp(name_of(tag), name_of(wanted.text)) &&
            !text_equal(tag, "script/loss"))
            return validates ? FIT_CHOSEN : FIT_NAME;
    }
    /* Many scripts call their only held-out data the test set. */
    if (text_starts_with(tag, "test/") && printed_direction(name_of(tag)))
        return printed_direction(name_of(tag)) > 0 ? FIT_TEST_SCORE : FIT_TEST_ERROR;
    if (!validates || !printed_direction(name_of(tag)))
        return FIT_NONE;
    return text_equal(tag, "valid/loss") ? FIT_VALIDATION_LOSS : FIT_VALIDATION;
}

static void consider(Score *score, RunStatus *status, const char *tag)
{
    Fit fit = fit_of(score, tag);
    int direction =
        fit >= FIT_NAME && score->direction ? score->direction : printed_direction(name_of(tag));
    if (fit <= fit_of(score, score->tag) || !direction)
        return;
    TEXT_COPY(score->tag, tag);
    TEXT_COPY(status->headline, name_of(tag));
    status->higher_is_better = direction > 0;
    score->best_step = 0;
}

bool score_is_better(const RunStatus *status, double value, double other)
{
    return isfinite(value) && !(status->higher_is_better ? value <= other : value >= other);
}

void score_follow(Score *score, RunStatus *status, const char *tag, double value, int64_t step)
{
    if (!text_equal(tag, score->tag))
        consider(score, status, tag);
    if (!text_equal(tag, score->tag))
        return;
    score->step = step;
    score->value = value;
    if (step && score_is_better(status, value, score->best_step ? score->best : NAN)) {
        score->best = value;
        score->best_step = step;
    }
}

void score_go_on(Score *score, const RunStatus *status)
{
    if (*status->headline && !text_equal(name_of(score->tag), status->headline))
        text_format(score->tag, sizeof score->tag, "%s/%s",
                    metrics_find(&status->metrics, status->headline) ||
                            !metrics_find(&status->test_metrics, status->headline)
                        ? "valid"
                        : "test",
                    status->headline);
    score->best_step = status->best_step;
    score->best = status->best_headline;
}

json_t *score_to_json(const Score *score)
{
    return json_from_fields(score, fields, COUNT_OF(fields));
}

void score_from_json(Score *score, const json_t *object)
{
    json_to_fields(object, score, fields, COUNT_OF(fields));
    score->step = 0;
}
