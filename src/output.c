#include "src/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "engine/base/number.h"

void output_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(value);
}

void output_line(const char *text)
{
    while (*text) {
        char character[8], printable[32];
        const char *start = text;
        text_next(&text);
        text_format(character, sizeof character, "%.*s", (int)(text - start), start);
        text_printable(printable, sizeof printable, character);
        fputs(printable, stdout);
    }
    putchar('\n');
}

void output_csv(const char *text)
{
    Path shown;
    text_printable(shown.text, sizeof shown.text, text);
    /* A spreadsheet would run such a cell as a formula. */
    double number;
    bool formula =
        *text && strchr("=+-@", *text) && text[strspn(text, "+-")] && !number_parse(text, &number);
    bool quoted = strpbrk(shown.text, ",\"");
    fputs(quoted ? "\"" : "", stdout);
    fputs(formula ? "'" : "", stdout);
    for (const char *at = shown.text; *at; at++) {
        if (*at == '"')
            putchar('"');
        putchar(*at);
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

void output_warnings(const Buffer *lines)
{
    int length;
    for (const char *rest = lines->data, *line; (line = text_line(&rest, &length));)
        fprintf(stderr, "warning: %.*s\n", length, line);
}

Path output_quoted(const char *path)
{
    Path shown, word = {"'"};
    text_printable(shown.text, sizeof shown.text, path);
    if (!strpbrk(shown.text, " !\"#$&'()*;<>?[\\]^`{|}~"))
        return shown;
    for (const char *at = shown.text; *at; at++)
        text_append(word.text, sizeof word.text, "%s", *at == '\'' ? "'\\''" : (char[]){*at, 0});
    text_append(word.text, sizeof word.text, "'");
    return word;
}

void output_summary(const char *run, const RunStatus *status)
{
    Path word = output_quoted(run);
    printf("%s %s at step %" PRId64 " of %" PRId64 ", after %s", word.text,
           status_state_text(status).text, status->step, status->steps,
           number_duration(status->elapsed_seconds).text);
    if (status->train_seconds > 0)
        printf(" (%s examples/s)",
               number_count((double)status->examples / status->train_seconds).text);
    char metrics[2048] = "";
    metrics_append(metrics, sizeof metrics, &status->metrics);
    printf("\n%s%s%s", *metrics ? "  " : "", metrics, *metrics ? "\n" : "");
    metrics[0] = '\0';
    metrics_append(metrics, sizeof metrics, &status->test_metrics);
    printf("%s%s%s", *metrics ? "  test: " : "", metrics, *metrics ? "\n" : "");
    const char *next = state_is_live(status->state)                                   ? "attach"
                       : status->state == RUN_FINISHED || status->state == RUN_FAILED ? "view"
                                                                                      : "resume";
    printf("  stoker %s %s\n", next, word.text);
}
