#include "engine/data/hold_out.h"

#include <math.h>
#include <stdlib.h>

#include "engine/data/repeats.h"
#include "engine/recipe/settings.h"

#define SHARE_WITHOUT_SETTING 0.1 /* a fold's run validates even if data.valid_share is 0 */
/* With fewer distinct rows, holding one out would lose a large part of what there is to learn. */
enum { FEWEST_DISTINCT_ROWS = 10 };
#define ENOUGH_DISTINCT_ROWS 50.0
#define LARGEST_GROWN_SHARE (1.0 / 3)

HoldOutPlan source_hold_out_plan(const Source *source)
{
    const DataSettings *data = &source->recipe->data;
    return (HoldOutPlan){.share = *data->valid ? 0 : data->valid_share,
                         .seed = (uint64_t)source->recipe->seed,
                         .folds = (size_t)data->folds,
                         .fold = (size_t)data->fold};
}

static bool has_setting(const Recipe *recipe)
{
    return setting_applies(setting_find("data.hold_out"), recipe);
}

/* A kind of data without the setting is split row by row. */
static bool method_is(const Recipe *recipe, const char *method)
{
    return text_equal(has_setting(recipe) ? recipe->data.hold_out : "rows", method);
}

bool hold_out_ignores_copies(const Recipe *recipe)
{
    const DataSettings *data = &recipe->data;
    return !*data->valid && !*data->split_by && !*data->split_time &&
           !method_is(recipe, "distinct");
}

bool hold_out_could_heed_copies(const Recipe *recipe)
{
    return hold_out_ignores_copies(recipe) && has_setting(recipe);
}

static size_t count_held(const bool *held, size_t rows)
{
    size_t count = 0;
    for (size_t row = 0; row < rows; row++)
        count += held[row];
    return count;
}

/* If the rows just chosen are a fold to score at the end, moves them to held->fold. It then changes
 * the plan to choose validation rows among the other rows, and returns true. */
static bool set_fold_aside(const Source *source, size_t rows, HeldRows *held, HoldOutPlan *plan)
{
    if (!held->valid || !plan->folds || !text_equal(source->recipe->data.fold_use, "test"))
        return false;
    held->fold = held->valid;
    held->valid = NULL;
    size_t others = rows - count_held(held->fold, rows);
    plan->share =
        fmax(plan->share > 0 ? plan->share : SHARE_WITHOUT_SETTING, 1 / (double)MAX(others, 1));
    plan->folds = 0;
    plan->taken = held->fold;
    return true;
}

bool hold_out_choose_groups(const Source *source, const uint64_t *groups, size_t rows,
                            HeldRows *held, Error *error)
{
    HoldOutPlan plan = source_hold_out_plan(source);
    held->valid = split_choose_groups(groups, rows, plan, error);
    /* The other folds may be a single group, which can only be split row by row. */
    if (set_fold_aside(source, rows, held, &plan) &&
        !(held->valid = split_choose_groups(groups, rows, plan, &(Error){0})))
        held->valid = split_choose_held_out(NULL, rows, 0, plan, error);
    return held->valid;
}

static bool choose_last(const Source *source, size_t rows, HeldRows *held, Error *error)
{
    uint64_t *from_the_end = memory_array(rows, sizeof *from_the_end, error);
    for (size_t row = 0; from_the_end && row < rows; row++)
        from_the_end[row] = rows - row;
    held->manner = source->recipe->data.folds ? " (adjacent rows)" : " (the last)";
    bool ok = from_the_end && hold_out_choose_groups(source, from_the_end, rows, held, error);
    free(from_the_end);
    return ok;
}

/* If there are too few distinct rows to hold any out, this removes the copies from the plan and
 * chooses row by row. */
static bool *choose_at_random(const Source *source, const RowSet *rows, HoldOutPlan *plan,
                              Error *error)
{
    size_t classes = task_classes(&source->task);
    bool *held = split_choose_held_out(rows->targets, rows->count, classes, *plan, error);
    if (!held || !plan->copies || plan->folds || count_held(held, rows->count))
        return held;
    free(held);
    plan->copies = NULL;
    return split_choose_held_out(rows->targets, rows->count, classes, *plan, error);
}

/* Notes how many distinct rows validation has, since that limits the precision of its scores. */
static void tell_of_copies(Source *source, const Copies *copies, const bool *valid, size_t rows)
{
    size_t repeats = rows - copies->groups, distinct = 0;
    for (size_t row = 0; row < rows; row++)
        distinct += valid[row] && copies->sizes[row];
    source_note(source,
                "%zu row%s an earlier one; equal rows stay on one side of the split, and "
                "validation has %zu distinct row%s",
                repeats, repeats == 1 ? " repeats" : "s repeat", distinct, text_plural(distinct));
}

/* Copies add nothing to a score's precision. If the validation share would have few distinct rows,
 * it is enlarged toward the number of rows that it would have had without copies. */
static double share_despite_copies(double share, size_t rows, size_t distinct)
{
    double wanted = fmin(share * (double)rows, ENOUGH_DISTINCT_ROWS);
    return fmax(share, fmin(wanted / (double)distinct, LARGEST_GROWN_SHARE));
}

bool hold_out_choose(Source *source, const RowSet *rows, HeldRows *held, Error *error)
{
    if (method_is(source->recipe, "last") && rows->count > 1)
        return choose_last(source, rows->count, held, error);
    HoldOutPlan plan = source_hold_out_plan(source);
    Copies copies = {0};
    bool keeps_copies_together =
        method_is(source->recipe, "distinct") && (plan.share > 0 || plan.folds);
    if (!keeps_copies_together || copies_find(&copies, rows, error)) {
        plan.copies = copies.groups >= FEWEST_DISTINCT_ROWS ? &copies : NULL;
        if (plan.copies && !plan.folds)
            plan.share = share_despite_copies(plan.share, rows->count, copies.groups);
        held->manner = task_classes(&source->task) ? " (stratified)" : "";
        held->valid = choose_at_random(source, rows, &plan, error);
        if (set_fold_aside(source, rows->count, held, &plan))
            held->valid = choose_at_random(source, rows, &plan, error);
    }
    if (held->valid && plan.copies)
        tell_of_copies(source, &copies, held->valid, rows->count);
    else if (held->valid && copies.groups && count_held(held->valid, rows->count))
        source_warn(source, "few-distinct-rows",
                    "there are too few distinct rows to hold any out, so the validation rows are "
                    "copies of training rows, and the scores will be too good");
    copies_free(&copies);
    return held->valid;
}

static bool refuse_folds(const Source *source, Error *error)
{
    error_set(error, ERROR_INPUT, "there are too few rows or groups for so many folds");
    return recipe_blame(source->recipe, "data.folds", error);
}

bool source_hold_out(Source *source, const bool *held, const char *manner, Error *error)
{
    if (!split_hold_out(&source->train, held, &source->valid, error))
        return false;
    if (source->recipe->data.folds && !source->valid.rows)
        return refuse_folds(source, error);
    source_note(source, "holding out %zu row%s for validation%s, training on %zu",
                source->valid.rows, text_plural(source->valid.rows), manner, source->train.rows);
    return true;
}

static bool move_fold(Source *source, HeldRows *held, Error *error)
{
    for (size_t row = 0, kept = 0; row < source->train.rows; row++)
        if (!held->fold[row])
            held->valid[kept++] = held->valid[row];
    if (!split_hold_out(&source->train, held->fold, &source->fold, error))
        return false;
    HoldOutPlan plan = source_hold_out_plan(source);
    source_note(source, "keeping fold %zu of %zu, with %zu row%s, to score at the end", plan.fold,
                plan.folds, source->fold.rows, text_plural(source->fold.rows));
    return source->fold.rows || refuse_folds(source, error);
}

bool hold_out_move(Source *source, HeldRows *held, Error *error)
{
    return (!held->fold || move_fold(source, held, error)) &&
           source_hold_out(source, held->valid, held->manner, error);
}

void hold_out_free(HeldRows *held)
{
    free(held->valid);
    free(held->fold);
    *held = (HeldRows){0};
}

static uint64_t hash_training_row(const void *context, size_t row, bool mixed)
{
    const Source *source = context;
    return repeats_hash(source, &source->train, row, mixed);
}

bool source_hold_out_at_random(Source *source, Error *error)
{
    const SourceKind *kind = source->kind;
    const RowSet rows = {.count = source->train.rows,
                         .targets = source->train.targets,
                         .hash = kind->hash || kind->show ? hash_training_row : NULL,
                         .context = source,
                         .has_columns = kind->hash && source->input_count};
    HeldRows held = {0};
    bool ok = hold_out_choose(source, &rows, &held, error) && hold_out_move(source, &held, error);
    hold_out_free(&held);
    return ok;
}
