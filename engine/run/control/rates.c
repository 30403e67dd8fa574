#include "engine/run/control/rates.h"

#include "engine/base/number.h"

#define RATE_STEP 1.25

static GroupRate *find_group(Rates *rates, const char *name, Error *error)
{
    char names[512] = "";
    for (size_t i = 0; i < rates->count; i++) {
        if (text_equal(rates->groups[i].name, name))
            return &rates->groups[i];
        text_append(names, sizeof names, "%s%s", i ? ", " : "", rates->groups[i].name);
    }
    error_set(error, ERROR_INPUT, "no parameter group is called \"%s\"; the run has %s", name,
              names);
    return NULL;
}

static void remember(RateHistory *history, const Rates *rates)
{
    if (history->count == UNDO_DEPTH)
        memmove(history->factors, history->factors + 1,
                --history->count * sizeof *history->factors);
    /* A script may gain a group later. That group starts with the first group's factor. */
    for (size_t i = 0; i < MOST_GROUPS; i++)
        history->factors[history->count][i] = rates->groups[i < rates->count ? i : 0].manual;
    history->count++;
}

/* Returns the first group whose factor changed, for the message to name. */
static GroupRate *undo(RateHistory *history, Rates *rates)
{
    const double *factors = history->factors[--history->count];
    GroupRate *changed = rates->groups;
    for (size_t i = rates->count; i-- > 0;) {
        changed = rates->groups[i].manual != factors[i] ? &rates->groups[i] : changed;
        rates->groups[i].manual = factors[i];
    }
    return changed;
}

static bool rescale(Rates *rates, RateHistory *history, GroupRate *chosen, const Command *command,
                    Error *error)
{
    if (!(chosen->scheduled > 0))
        return error_input(error, "the scheduled rate is 0 here, and no factor can change that");
    double factor = command->change == RATE_UP     ? chosen->manual * RATE_STEP
                    : command->change == RATE_DOWN ? chosen->manual / RATE_STEP
                                                   : command->rate / chosen->scheduled;
    if (!(factor > 1e-100 && factor < 1e100))
        return error_input(error, "that rate is out of range");
    if (command->by == BY_USER)
        remember(history, rates);
    for (GroupRate *other = rates->groups;
         !*command->group.text && other < rates->groups + rates->count; other++)
        if (other != chosen)
            other->manual *= factor / chosen->manual;
    chosen->manual = factor;
    return true;
}

bool rates_change(Rates *rates, RateHistory *history, const Command *command, Error *outcome)
{
    const Rates before = *rates;
    bool named = *command->group.text, undoing = command->change == RATE_UNDO;
    GroupRate *chosen = named ? find_group(rates, command->group.text, outcome) : rates->groups;
    if (!chosen)
        return false;
    if (undoing && !history->count)
        return error_input(outcome, "there is no change of rate to undo");
    if (undoing)
        chosen = undo(history, rates);
    else if (!rescale(rates, history, chosen, command, outcome))
        return false;
    bool tells_group = named || chosen != rates->groups;
    error_set(outcome, ERROR_NONE, "lr %s -> %s%s%s%s%s",
              number_rate(chosen->scheduled * before.groups[chosen - rates->groups].manual).text,
              number_rate(chosen->scheduled * chosen->manual).text, tells_group ? " for " : "",
              tells_group ? chosen->name : "", rates->warming_up ? " after warm-up" : "",
              undoing ? " (undo)" : "");
    return true;
}
