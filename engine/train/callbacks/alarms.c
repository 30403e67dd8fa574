/* Short warnings about a run that looks unwell. They change nothing. */
#include "engine/base/number.h"
#include "engine/train/callbacks/built_in.h"

enum {
    WATCHED_LAYERS = 512,
    SETTLING_STEPS = 20,
    QUIET_STEPS = 200,
    RISES = 3,
    MOST_SPIKES = 1000,
    CHECKPOINTS_AHEAD = 2
};
#define MEMORY 0.98
#define SPIKE_FACTOR 2
#define SPIKE_DEVIATIONS 10
#define ROW_DEVIATIONS 4
#define EXPLOSION_FACTOR 100
#define VANISHING_SIZE 1e-10 /* root mean square: far below Adam's eps */

/* A value's recent level. */
typedef struct Level {
    double mean, variance;
    int64_t count;
} Level;

typedef struct Alarms {
    int spikes;
    Level loss, calm_loss, layers[WATCHED_LAYERS];
    int64_t vanished[WATCHED_LAYERS]; /* updates in a row */
    double peak_loss; /* the highest level so far: a loss that has fallen to nothing is spiky */
    int64_t loss_quiet_until, explosion_quiet_until, vanishing_quiet_until;
    double valid_loss, train_loss; /* at the previous validation */
    int rises;
    bool cramped;
} Alarms;

static void level_add(Level *level, double value)
{
    double weight = fmax(1 - MEMORY, 1 / (double)++level->count), gap = value - level->mean;
    level->mean += weight * gap;
    level->variance = (1 - weight) * (level->variance + weight * gap * gap);
}

/* Whether an alarm may sound. It is then quiet for a while, and for longer in a long run. */
static bool may_sound(int64_t *quiet_until, int64_t step)
{
    if (step < *quiet_until)
        return false;
    *quiet_until = step + MAX(QUIET_STEPS, step / 10);
    return true;
}

/* Keeps the rows of any spike, for `stoker why`. The level that it is measured against takes in no
 * more of a spike than its start, so that rows that come back every epoch still stand out. */
static void watch_rows(Alarms *alarms, Trainer *trainer)
{
    Level *calm = &alarms->calm_loss;
    double loss = trainer->progress.loss;
    double limit =
        calm->count < SETTLING_STEPS / 4
            ? INFINITY
            : fmax(SPIKE_FACTOR * calm->mean, calm->mean + ROW_DEVIATIONS * sqrt(calm->variance));
    if (loss > limit && loss > alarms->peak_loss / 4 && alarms->spikes++ < MOST_SPIKES)
        report_log_spike(&trainer->learner, trainer->progress.step, &trainer->run->records);
    level_add(calm, fmin(loss, limit));
}

static void watch_loss(Alarms *alarms, Trainer *trainer)
{
    double loss = trainer->progress.loss, usual = alarms->loss.mean;
    if (alarms->loss.count >= SETTLING_STEPS && loss > SPIKE_FACTOR * usual &&
        loss > alarms->peak_loss / 4 &&
        loss - usual > SPIKE_DEVIATIONS * sqrt(alarms->loss.variance) &&
        may_sound(&alarms->loss_quiet_until, trainer->progress.step))
        trainer_tell(trainer, TAG_WARNING, "loss spike: %s, from about %s", number_brief(loss).text,
                     number_brief(usual).text);
    level_add(&alarms->loss, loss);
    alarms->peak_loss = fmax(alarms->peak_loss, alarms->loss.mean);
}

static void watch_layers(Alarms *alarms, Trainer *trainer)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    int64_t step = trainer->progress.step;
    for (size_t i = 0; i < MIN(parameters->layer_count, WATCHED_LAYERS); i++) {
        const Layer *layer = &parameters->layers[i];
        Level *level = &alarms->layers[i];
        double norm = sqrt(trainer->updater.gradient.layer_squares[i]);
        bool tiny = !layer->frozen && norm < VANISHING_SIZE * sqrt((double)layer->range.count);
        alarms->vanished[i] = tiny ? alarms->vanished[i] + 1 : 0;
        if (alarms->vanished[i] == SETTLING_STEPS &&
            may_sound(&alarms->vanishing_quiet_until, step))
            trainer_tell(trainer, TAG_WARNING, "the gradient of %s has vanished: norm %s",
                         layer->name.text, number_brief(norm).text);
        if (level->count >= SETTLING_STEPS && level->mean > 0 && norm > 1 &&
            norm > EXPLOSION_FACTOR * level->mean &&
            may_sound(&alarms->explosion_quiet_until, step))
            trainer_tell(trainer, TAG_WARNING,
                         "the gradient of %s has exploded: norm %s, from about %s",
                         layer->name.text, number_brief(norm).text, number_brief(level->mean).text);
        level_add(level, norm);
    }
}

static void watch_validation(Alarms *alarms, Trainer *trainer)
{
    const Progress *progress = &trainer->progress;
    const Metric *valid = metrics_find(&progress->latest, "loss");
    double train = progress->recent_loss / progress->recent_examples;
    if (!valid)
        return;
    alarms->rises =
        valid->value > alarms->valid_loss && train < alarms->train_loss ? alarms->rises + 1 : 0;
    alarms->valid_loss = valid->value;
    alarms->train_loss = train;
    if (alarms->rises == RISES && !trainer->recipe.eval.patience) /* which is the remedy */
        trainer_tell(trainer, TAG_WARNING,
                     "overfitting: validation loss rose %d times while training loss fell", RISES);
}

static void watch_disk(Alarms *alarms, Trainer *trainer)
{
    double each = trainer_checkpoint_bytes(trainer);
    double room = folder_room(trainer->run->path.text);
    bool cramped = room < CHECKPOINTS_AHEAD * each;
    if (cramped && !alarms->cramped)
        trainer_tell(trainer, TAG_WARNING, "the disk has %s free, and each checkpoint takes %s",
                     number_bytes(room).text, number_bytes(each).text);
    alarms->cramped = cramped;
}

static void watch(void *state, Trainer *trainer, TrainEvent event)
{
    Alarms *alarms = state;
    if (event == AFTER_RESTORE)
        *alarms = (Alarms){.cramped = alarms->cramped};
    if (event == AFTER_UPDATE && !trainer->progress.skipped_in_a_row) {
        watch_rows(alarms, trainer);
        watch_loss(alarms, trainer);
        watch_layers(alarms, trainer);
    }
    if (event == AFTER_VALIDATION)
        watch_validation(alarms, trainer);
    if (event == BEFORE_FIT || event == AFTER_CHECKPOINT)
        watch_disk(alarms, trainer);
}

const CallbackKind alarms_callback = {.state_bytes = sizeof(Alarms), .on_event = watch};
