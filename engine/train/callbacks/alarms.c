/* A trainer's warnings and findings about a run that looks unwell. They change nothing. */
#include "engine/run/host/alarms.h"

#include "engine/base/number.h"
#include "engine/run/data_findings.h"
#include "engine/run/host/telling.h"
#include "engine/run/read/spike_rows.h"
#include "engine/train/callbacks/built_in.h"

enum { WATCHED_LAYERS = 512, RISES = 3, MOST_SPIKES = 1000, CHECKPOINTS_AHEAD = 2 };
#define ROW_FACTOR 2
#define ROW_DEVIATIONS 4
#define DOMINANT_SHARE 0.3 /* of the loss of a batch that has at least FEWEST_ROWS */
enum { FEWEST_ROWS = 32 };

typedef struct Watcher {
    Alarms alarms;
    GradientWatch layers[WATCHED_LAYERS];
    Level calm_loss;
    int spikes;                    /* whose rows have been stored */
    double valid_loss, train_loss; /* at the previous validation */
    int rises;                     /* of the validation loss, in a row */
    bool is_disk_low;
} Watcher;

/* In a short epoch, so many batches hold a broken row that no spike stands out. The first such
 * epoch is therefore searched for batches whose loss comes largely from one row. */
static bool has_dominant_row(const Trainer *trainer)
{
    const Learner *learner = &trainer->learner;
    int64_t epoch_steps = trainer->updater.plan.epoch_steps;
    if (trainer->progress.step > epoch_steps || epoch_steps > ALARM_SETTLING_UPDATES ||
        learner->batch.rows < FEWEST_ROWS)
        return false;
    double total = 0, worst = 0;
    for (size_t row = 0, token = 0; row < learner->batch.rows; row++) {
        double loss = learner_row_loss(learner, row, &token);
        total += loss;
        worst = fmax(worst, loss);
    }
    return worst > fmax(DOMINANT_SHARE * total, LEAST_BAD_LOSS);
}

/* Stores the worst rows of each spike, for `stoker why`. A spike is clipped before it is added to
 * the calm level, so that rows that come back in every epoch still stand out. */
static void watch_rows(Watcher *watcher, Trainer *trainer)
{
    Level *calm = &watcher->calm_loss;
    double loss = trainer->progress.loss;
    double limit =
        calm->count < ALARM_SETTLING_UPDATES / 4
            ? INFINITY
            : fmax(ROW_FACTOR * calm->mean, calm->mean + ROW_DEVIATIONS * sqrt(calm->variance));
    bool is_spike = loss > limit && loss > watcher->alarms.peak_loss / 4;
    if ((is_spike || has_dominant_row(trainer)) && watcher->spikes++ < MOST_SPIKES)
        report_log_spike(&trainer->learner, trainer->progress.step, &trainer->run->records);
    level_add(calm, fmin(loss, limit));
}

static void watch_layers(Watcher *watcher, Trainer *trainer)
{
    const Parameters *parameters = &trainer->learner.model.parameters;
    for (size_t i = 0; i < MIN(parameters->layer_count, WATCHED_LAYERS); i++) {
        const Layer *layer = &parameters->layers[i];
        /* A frozen layer counts as having no values, so its gradient is never too small. */
        const GradientReading reading = {trainer->progress.step, layer->name.text,
                                         sqrt(trainer->updater.gradient.layer_squares[i]),
                                         layer->frozen ? 0 : layer->range.count};
        alarms_watch_vanishing(&watcher->alarms, trainer->run, &watcher->layers[i], &reading);
        alarms_watch_explosion(&watcher->alarms, trainer->run, &watcher->layers[i], &reading);
    }
}

static void watch_validation(Watcher *watcher, Trainer *trainer)
{
    const Progress *progress = &trainer->progress;
    const Metric *valid = metrics_find(&progress->latest, "loss");
    double train = progress->recent_loss / progress->recent_examples;
    if (!valid)
        return;
    watcher->rises =
        valid->value > watcher->valid_loss && train < watcher->train_loss ? watcher->rises + 1 : 0;
    watcher->valid_loss = valid->value;
    watcher->train_loss = train;
    if (watcher->rises == RISES && !trainer->recipe.eval.patience) /* patience is the remedy */
        live_run_warn(trainer->run, progress->step, "overfitting",
                      "overfitting: validation loss rose %d times while training loss fell", RISES);
}

static void watch_disk(Watcher *watcher, Trainer *trainer)
{
    double each = trainer_checkpoint_bytes(trainer);
    double room = folder_room(trainer->run->path.text);
    bool is_disk_low = room < CHECKPOINTS_AHEAD * each;
    if (is_disk_low && !watcher->is_disk_low)
        live_run_warn(trainer->run, trainer->progress.step, "disk-low",
                      "the disk has %s free, and each checkpoint takes %s", number_bytes(room).text,
                      number_bytes(each).text);
    watcher->is_disk_low = is_disk_low;
}

static void store_data_findings(Trainer *trainer)
{
    const RunFacts *facts = &trainer->run->status.facts;
    if (*facts->leak) {
        Finding leak = finding_of_label_leak(facts->leak, facts->ignored, facts->leak_error);
        live_run_add_finding(trainer->run, trainer->progress.step, &leak);
    }
    if (facts->overlap > 0) {
        Finding overlap = finding_of_split_overlap(facts->overlap, facts->can_split_by);
        live_run_add_finding(trainer->run, trainer->progress.step, &overlap);
    }
}

static void watch(void *state, Trainer *trainer, TrainEvent event)
{
    Watcher *watcher = state;
    if (event == BEFORE_FIT)
        store_data_findings(trainer);
    if (event == AFTER_RESTORE)
        *watcher = (Watcher){.is_disk_low = watcher->is_disk_low};
    if (event == AFTER_UPDATE && !trainer->progress.skipped_in_a_row) {
        watch_rows(watcher, trainer);
        if (alarms_watch_loss(&watcher->alarms, trainer->run, trainer->progress.step,
                              trainer->progress.loss))
            trainer_store_batch(trainer, "spike", &(Error){0});
        watch_layers(watcher, trainer);
    }
    if (event == AFTER_VALIDATION)
        watch_validation(watcher, trainer);
    if (event == BEFORE_FIT || event == AFTER_CHECKPOINT)
        watch_disk(watcher, trainer);
}

const CallbackKind alarms_callback = {.state_bytes = sizeof(Watcher), .on_event = watch};
