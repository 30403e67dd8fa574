/* What `stoker why` says of a run with no findings. */
#include <inttypes.h>

#include "engine/diagnose/rules.h"
#include "engine/formats/run_files.h"

typedef struct Check {
    const char *subject;
    bool is_possible;
    const char *obstacle; /* NULL if it is not worth a mention */
} Check;

static void append_checks(char *out, size_t size, const Check *checks, size_t count, bool possible)
{
    const char *lead = possible ? "\nChecked: " : "\nNot checked: ";
    for (const Check *check = checks; check < checks + count; check++) {
        if (check->is_possible != possible || (!possible && !check->obstacle))
            continue;
        text_append(out, size, "%s%s%s%s", lead, check->subject, possible ? "" : ", because ",
                    possible ? "" : check->obstacle);
        lead = "; ";
    }
    text_append(out, size, *lead == ';' ? "." : "");
}

json_t *findings_read_checks(const char *run)
{
    json_t *stored = json_read_file(path_join(run, RUN_SCRIPT).text, &(Error){0});
    json_t *checks = json_object_get(stored, "checks");
    checks = json_object_size(checks) ? json_incref(checks) : NULL;
    json_decref(stored);
    return checks;
}

/* The file may be someone else's. */
static Label printable(const char *text)
{
    Label safe;
    text_printable(safe.text, sizeof safe.text, text);
    return safe;
}

void findings_append_unchecked(char *out, size_t size, const json_t *checks)
{
    Dictionary reasons = {0};
    const char *id;
    const json_t *reason;
    json_object_foreach ((json_t *)checks, id, reason)
        if (*json_to_text(reason))
            dictionary_add(&reasons, json_to_text(reason));
    for (size_t i = 0; i < reasons.count; i++) {
        text_append(out, size, "\nNot checked: ");
        json_object_foreach ((json_t *)checks, id, reason)
            if (text_equal(json_to_text(reason), reasons.words[i]))
                text_append(out, size, "%s, ", printable(id).text);
        text_append(out, size, "because %s.", printable(reasons.words[i]).text);
    }
    dictionary_free(&reasons);
}

static size_t count_made(const json_t *checks)
{
    size_t count = 0;
    const char *id;
    const json_t *reason;
    json_object_foreach ((json_t *)checks, id, reason)
        count += !*json_to_text(reason);
    return count;
}

void verdict_write(char *out, size_t size, const Symptoms *s)
{
    const RunStatus *status = s->status;
    const char *no_loss = "there is no curve of the training loss";
    json_t *mistakes = status && status_is_script(status) ? findings_read_checks(s->run) : NULL;
    const Label of_script = text_label("%zu of the %zu common mistakes in a script",
                                       count_made(mistakes), json_object_size(mistakes));
    const Check checks[] = {
        {of_script.text, count_made(mistakes), NULL},
        {"how the run ended", status && !state_is_live(status->state), NULL},
        {"a loss that is not finite", s->train.count, NULL},
        {"a rate that is too high or too low",
         s->block_count >= FEWEST_BLOCKS && s->loss_is_informative,
         !s->train.count           ? no_loss
         : !s->loss_is_informative ? "the loss says little in a GAN, or while a reward rises"
                                   : "the loss has too few points"},
        {"a rate that has decayed to 0", s->rate.count && s->rate_is_exact, NULL},
        {"overfitting",
         s->train.count && s->valid.count >= FEWEST_VALIDATIONS && s->loss_is_informative,
         !s->train.count          ? no_loss
         : s->loss_is_informative ? "it needs three validation losses"
                                  : NULL},
        {"an end that came too soon",
         (!status || s->has_ended) && s->valid.count > 1 && s->loss_is_informative && !s->began,
         NULL},
        {"broken rows and leaks", s->is_trainer && s->train.count, NULL},
        {"where the time goes", status && phase_times_total(&status->time) > 0, NULL},
    };
    if (status && status->is_sweep) {
        text_format(out, size, "The sweep is %s. Each trial has findings of its own.",
                    state_name(status->state));
        return;
    }
    text_format(out, size, "%s%s.",
                s->train.count ? "Nothing looks wrong" : "There is little to judge",
                s->since ? text_label(" since step %" PRId64, s->since).text : "");
    append_checks(out, size, checks, COUNT_OF(checks), true);
    append_checks(out, size, checks, COUNT_OF(checks), false);
    findings_append_unchecked(out, size, mistakes);
    json_decref(mistakes);
}
