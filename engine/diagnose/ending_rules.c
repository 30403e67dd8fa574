/* How a run died or halted. These are facts from its status, and they are reported first. */
#include <ctype.h>
#include <inttypes.h>

#include "engine/diagnose/rules.h"
#include "engine/run/directory.h"

static void summarise(Finding *finding, const RunStatus *status, const char *verb)
{
    finding->step = status->step;
    FINDING_WRITE(finding->summary, "The %s %s%s.", status->is_sweep ? "sweep" : "run", verb,
                  status->is_sweep ? ""
                  : status->step   ? text_label(" at step %" PRId64, status->step).text
                                   : " before its first step");
}

void finding_quote_trouble(Finding *finding, const char *trouble)
{
    FINDING_WRITE(finding->evidence, "%s%s", *trouble ? trouble : "It left no reason",
                  text_ends_with(trouble, ".") ? "" : ".");
    /* Capitalises only a plain word. A file's or a setting's name must keep its case. */
    char after_word = finding->evidence[strspn(finding->evidence, "abcdefghijklmnopqrstuvwxyz-")];
    if (after_word == ' ')
        finding->evidence[0] = (char)toupper((unsigned char)finding->evidence[0]);
}

/* A built-in run can start again from its journal, even without a checkpoint. */
static bool can_go_on(const Symptoms *s)
{
    if (status_is_script(s->status))
        return !*s->status->refusals[ABILITY_RESUME] && !isnan(s->status->saved_time);
    return s->status->is_sweep || path_exists(path_join(s->run, RUN_JOURNAL).text);
}

static const char *fix_script(const RunStatus *status)
{
    if (status->trouble_kind == TROUBLE_OUT_OF_MEMORY)
        return "if memory ran out, run the script again with a smaller batch or fewer workers";
    if (status->trouble_kind == TROUBLE_USAGE)
        return "correct the script's arguments, and run it again";
    return "fix that, and run the script again; " RUN_OUTPUT " in the run's folder has its output";
}

bool rule_failed(Finding *finding, const Symptoms *s)
{
    const RunStatus *status = s->status;
    if (!status || status->state != RUN_FAILED)
        return false;
    summarise(finding, status, "failed");
    finding_quote_trouble(finding, status->trouble);
    if (!status->is_sweep && !isnan(status->saved_time) && can_go_on(s)) {
        text_append(finding->evidence, sizeof finding->evidence,
                    " Once that is fixed, the run can be resumed.");
        finding->remedy = remedy_make(REMEDY_RESUME, "resume", NULL, NULL);
    } else {
        finding->remedy = remedy_make(REMEDY_ADVICE,
                                      status_is_script(status) ? fix_script(status)
                                                               : "fix that, and start it again",
                                      NULL, NULL);
    }
    return true;
}

bool rule_lost(Finding *finding, const Symptoms *s)
{
    const RunStatus *status = s->status;
    if (!status || status->state != RUN_LOST)
        return false;
    summarise(finding, status, "was killed");
    FINDING_WRITE(finding->evidence,
                  "Its process is gone and left no reason, as after SIGKILL, the kernel's "
                  "out-of-memory killer, a crash or a power cut.");
    if (!status->is_sweep)
        text_append(finding->evidence, sizeof finding->evidence, " %s.",
                    status->saved_time > 0
                        ? text_label("It last saved at step %" PRId64, status->saved_step).text
                        : "It had saved no checkpoint");
    finding->remedy = can_go_on(s) ? remedy_make(REMEDY_RESUME, "resume", NULL, NULL)
                                   : remedy_make(REMEDY_ADVICE, "start it again", NULL, NULL);
    return true;
}

/* A pause for a non-finite loss is left to the rules about the rate. */
bool rule_paused(Finding *finding, const Symptoms *s)
{
    if (!s->status || s->status->state != RUN_PAUSED ||
        s->status->trouble_kind != TROUBLE_NO_ROOM || s->nonfinite_step)
        return false;
    summarise(finding, s->status, "has paused itself");
    finding_quote_trouble(finding, s->status->trouble);
    finding->remedy = remedy_make(
        REMEDY_ADVICE, "make room on the disk, and the run continues by itself", NULL, NULL);
    return true;
}
