#include "src/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/base/number.h"
#include "engine/formats/run_files.h"
#include "engine/run/read/transcript.h"
#include "engine/sweep/sweep.h"

void output_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(value);
}

/* Prints the next character, spelt out if it is a control code, and steps past it. */
static void output_character(const char **text)
{
    if (**text >= ' ' && **text <= '~') {
        putchar(*(*text)++);
        return;
    }
    char character[8], printable[32];
    const char *start = *text;
    text_next(text);
    text_format(character, sizeof character, "%.*s", (int)(*text - start), start);
    text_printable(printable, sizeof printable, character);
    fputs(printable, stdout);
}

void output_line(const char *text)
{
    while (*text)
        output_character(&text);
    putchar('\n');
}

void output_lines(const char *text, size_t length)
{
    for (const char *end = text + length; text < end;)
        if (*text == '\n' || *text == '\t')
            putchar(*text++);
        else
            output_character(&text);
}

void output_csv(const char *text)
{
    /* A spreadsheet would run such a cell as a formula. */
    double number;
    bool formula =
        *text && strchr("=+-@", *text) && text[strspn(text, "+-")] && !number_parse(text, &number);
    bool quoted = strpbrk(text, ",\"");
    fputs(quoted ? "\"" : "", stdout);
    fputs(formula ? "'" : "", stdout);
    while (*text) {
        if (*text == '"')
            putchar('"');
        output_character(&text);
    }
    fputs(quoted ? "\"" : "", stdout);
}

int output_width(const char *text)
{
    Path shown;
    text_printable(shown.text, sizeof shown.text, text);
    int width = 0;
    for (const char *at = shown.text; *at;)
        width += utf8proc_charwidth(text_next(&at));
    return width;
}

void output_padded(const char *text, int width)
{
    Path shown;
    text_printable(shown.text, sizeof shown.text, text);
    printf("%s%*s", shown.text, MAX(0, width - output_width(text)), "");
}

void output_table(FILE *out, size_t lines, size_t columns,
                  Path (*cell)(const void *context, size_t line, size_t column),
                  const void *context)
{
    enum { MOST_COLUMNS = 64, GAP = 2 };
    int widths[MOST_COLUMNS] = {0};
    columns = MIN(columns, MOST_COLUMNS);
    for (size_t line = 0; line < lines; line++)
        for (size_t column = 0; column < columns; column++)
            widths[column] = MAX(widths[column], output_width(cell(context, line, column).text));
    for (size_t line = 0; line < lines; line++) {
        int owed = 0;
        for (size_t column = 0; column < columns; column++) {
            Path shown;
            text_printable(shown.text, sizeof shown.text, cell(context, line, column).text);
            if (*shown.text)
                fprintf(out, "%*s%s", owed, "", shown.text);
            owed = (*shown.text ? -output_width(shown.text) : owed) + widths[column] + GAP;
        }
        fputc('\n', out);
    }
}

void output_warnings(const Buffer *lines)
{
    int length;
    for (const char *rest = lines->data, *line; (line = text_line(&rest, &length));)
        fprintf(stderr, "warning: %.*s\n", length, line);
}

void output_summary(FILE *out, const char *run, const RunStatus *status)
{
    Path word = path_quoted(run);
    fprintf(out, "%s %s at %s %" PRId64 "%s, after %s", word.text, status_state_text(status).text,
            status_traits(status)->step_noun, status->step,
            status_traits(status)->has_open_length && !status->steps
                ? ""
                : text_label(" of %" PRId64, status->steps).text,
            number_duration(status->elapsed_seconds).text);
    if (status->train_seconds > 0)
        fprintf(out, " (%s examples/s)",
                number_count((double)status->examples / status->train_seconds).text);
    char metrics[2048] = "";
    metrics_append(metrics, sizeof metrics, &status->metrics);
    fprintf(out, "\n%s%s%s", *metrics ? "  " : "", metrics, *metrics ? "\n" : "");
    metrics[0] = '\0';
    Metrics baselines = {0};
    for (const Metric *m = status->baselines.items;
         m < status->baselines.items + status->baselines.count; m++)
        if (metrics_find(&status->metrics, m->name))
            metrics_add(&baselines, m->name, m->unit, fabs(m->value) < 1e-4 ? 0 : m->value);
    metrics_append(metrics, sizeof metrics, &baselines);
    fprintf(out, "%s%s%s", *metrics ? "  baseline: " : "", metrics, *metrics ? "\n" : "");
    metrics[0] = '\0';
    metrics_append(metrics, sizeof metrics, &status->test_metrics);
    fprintf(out, "%s%s%s", *metrics ? "  test: " : "", metrics, *metrics ? "\n" : "");
    /* A fork that was stopped in the queue has nothing of its own to go on from. */
    bool has_begun =
        !status_traits(status)->has_recipe || path_exists(path_join(run, RUN_JOURNAL).text);
    bool resumes = has_begun && status->state != RUN_FAILED && status_may_resume(status);
    const char *next = state_is_live(status->state) ? "attach" : resumes ? "resume" : "view";
    fprintf(out, "  stoker %s %s\n", next, word.text);
}

typedef struct Standings {
    Sweep sweep;
    size_t order[MOST_TRIALS];
} Standings;

static Path standing_cell(const void *context, size_t line, size_t column)
{
    const Standings *standings = context;
    return path_format(
        "%s", sweep_cell(&standings->sweep,
                         line ? &standings->sweep.trials[standings->order[line - 1]] : NULL, column)
                  .text);
}

void output_report(const char *run, const RunStatus *status, bool as_json)
{
    enum { TRIALS_SHOWN = 24 };
    Standings standings = {0};
    Sweep *sweep = &standings.sweep;
    bool has_trials =
        status_traits(status)->has_trials && sweep_open(sweep, run, NULL, &(Error){0});
    if (as_json) {
        output_json(has_trials ? sweep_report(sweep) : status_report(run, status));
    } else if (has_trials) {
        sweep_sort(sweep, TRIAL_SCORE, standings.order);
        output_table(stdout, 1 + MIN(sweep->count, TRIALS_SHOWN), sweep_columns(sweep),
                     standing_cell, &standings);
        if (sweep->count > TRIALS_SHOWN)
            printf("and %zu more\n", sweep->count - TRIALS_SHOWN);
        if (*sweep_verdict(sweep).text)
            puts(sweep_verdict(sweep).text);
    }
    if (!as_json)
        output_summary(stdout, run, status);
    sweep_close(sweep);
}

void output_finding(FILE *out, const Finding *finding, const char *name, const char *run)
{
    Buffer text = {0};
    finding_describe(finding, finding_fix(finding, name, run).text, &text);
    fputs(text.data ? text.data : "", out);
    buffer_free(&text);
}

void output_script_end(const char *run)
{
    enum { USUAL_LINES = 20, MOST_LINES = 200 };
    Transcript transcript = {0};
    transcript_follow(&transcript, path_join(run, RUN_OUTPUT).text);
    size_t end = transcript_length(&transcript), first = end - MIN(end, USUAL_LINES);
    Buffer text = {0};
    for (size_t i = end; i-- > end - MIN(end, MOST_LINES);) {
        buffer_truncate(&text, 0);
        transcript_text(transcript_line(&transcript, i)->letters,
                        transcript_line(&transcript, i)->count, &text);
        first = text.data && strstr(text.data, "Traceback (most recent call last)") ? i : first;
    }
    for (size_t i = first; i < end; i++) {
        buffer_truncate(&text, 0);
        transcript_text(transcript_line(&transcript, i)->letters,
                        transcript_line(&transcript, i)->count, &text);
        fprintf(stderr, "%s\n", text.data ? text.data : "");
    }
    buffer_free(&text);
    transcript_free(&transcript);
}

static json_t *text_or_null(const char *text)
{
    return *text ? json_from_text(text) : json_null();
}

json_t *output_finding_json(const Finding *finding, const char *fix, const char *run)
{
    return json_pack("{ss sI so so so so so so so}", "cause", finding->id, "step",
                     (json_int_t)finding->step, "summary", json_from_text(finding->summary),
                     "evidence", json_from_text(finding->evidence), "fix", json_from_text(fix),
                     "file", text_or_null(finding->file), "line",
                     finding->line ? json_integer(finding->line) : json_null(), "source",
                     text_or_null(finding->source), "run", text_or_null(run));
}

json_t *output_findings_json(const Findings *findings, const char *run)
{
    json_t *list = json_array();
    for (size_t i = 0; i < findings->list.count; i++) {
        const Finding *finding = &findings->list.items[i];
        json_array_append_new(
            list, output_finding_json(finding, finding_fix(finding, run, run).text, run));
    }
    return list;
}
