#include "engine/run/host/nonfinite.h"

#include "engine/base/machine.h"

enum { MOST_ROLLBACKS = 3, UNANSWERED_SECONDS = 30 * 60 };

static TroubleKind trouble_of(const Nonfinite *nonfinite)
{
    return nonfinite->has_reached_weights ? TROUBLE_NONFINITE_WEIGHTS : TROUBLE_NONFINITE;
}

static void warn(LiveRun *run, const Nonfinite *nonfinite, const char *ending)
{
    live_run_warn(run, run->controls->step(run->worker), "non-finite", "%s%s", nonfinite->cause,
                  ending);
}

static NonfiniteOutcome give_up(LiveRun *run, TroubleKind kind, const char *cause,
                                const char *detail)
{
    Error error;
    error_set(&error, ERROR_FAILED, "%s%s%s", cause, *detail ? "; " : "", detail);
    if (run->ending != RUN_FAILED)
        run->failure_kind = kind;
    live_run_fail(run, &error);
    if (run->controls->abort)
        run->controls->abort(run->worker);
    return NONFINITE_HELD;
}

static NonfiniteOutcome only_warn(LiveRun *run, const Nonfinite *nonfinite)
{
    warn(run, nonfinite, "");
    return NONFINITE_IGNORED;
}

static NonfiniteOutcome stop(LiveRun *run, const Nonfinite *nonfinite)
{
    return give_up(run, trouble_of(nonfinite), nonfinite->cause, "");
}

static NonfiniteOutcome skip(LiveRun *run, const Nonfinite *nonfinite)
{
    if (nonfinite->has_reached_weights)
        return only_warn(run, nonfinite);
    if (nonfinite->skipped_in_a_row >= MOST_SKIPS_IN_A_ROW)
        return give_up(run, TROUBLE_NONFINITE, nonfinite->cause, "so were the hundred before it");
    if (!nonfinite->skipped_in_a_row)
        warn(run, nonfinite, "; skipping it");
    return NONFINITE_SKIPPED;
}

static NonfiniteOutcome roll_back(LiveRun *run, const Nonfinite *nonfinite)
{
    Error error;
    warn(run, nonfinite, "");
    if (run->rollbacks++ == MOST_ROLLBACKS)
        return give_up(run, trouble_of(nonfinite), nonfinite->cause,
                       "three rollbacks did not help");
    if (!run->controls->retry_at_half_rate(run->worker, &error))
        return give_up(run, trouble_of(nonfinite), nonfinite->cause, error.message);
    return NONFINITE_HELD;
}

static NonfiniteOutcome wait_for_user(LiveRun *run, const Nonfinite *nonfinite)
{
    Label advice = text_label("%s, or continue%s", nonfinite->can_roll_back ? "roll back" : "stop",
                              nonfinite->has_reached_weights ? "" : " to skip it");
    run->pause_deadline = machine_clock() + UNANSWERED_SECONDS;
    obey_pause_for(run, trouble_of(nonfinite), nonfinite->cause, advice.text);
    return NONFINITE_HELD;
}

static const struct {
    const char *name;
    NonfiniteOutcome (*follow)(LiveRun *run, const Nonfinite *nonfinite);
} policies[] = {{"stop", stop}, {"skip", skip}, {"rollback", roll_back}, {"pause", wait_for_user}};

NonfiniteOutcome nonfinite_handle(LiveRun *run, const char *policy, const Nonfinite *nonfinite)
{
    if (nonfinite->is_skip_ordered)
        policy = "skip";
    else if (text_equal(policy, "auto"))
        policy = host_is_watched(&run->host)     ? "pause"
                 : nonfinite->is_skipped_already ? "skip"
                                                 : run->controls->unwatched_policy;
    for (size_t i = 0; !nonfinite->is_out_of_reach && i < COUNT_OF(policies); i++)
        if (text_equal(policy, policies[i].name))
            return policies[i].follow(run, nonfinite);
    return only_warn(run, nonfinite);
}

void nonfinite_check_pause(LiveRun *run)
{
    if (run->pause_deadline == 0 || machine_clock() < run->pause_deadline)
        return;
    run->pause_deadline = 0;
    give_up(run, run->status.trouble_kind, run->status.trouble,
            "nobody answered the pause for 30 minutes");
}
