#include "engine/script/printed.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "engine/base/memory.h"
#include "engine/run/read/transcript.h"

#define VALID "val|valid|validation|eval|evaluation"
#define TRAIN "train|training"
#define RISING                                                                                   \
    "acc|accuracy|auc|auroc|f1|bleu|rouge|precision|recall|reward|score|iou|miou|dice|map|psnr|" \
    "r2|top1|top5"
#define FALLING \
    "loss|logloss|mlogloss|nll|ppl|perplexity|err|merror|mse|rmse|mae|wer|cer|bpb|bpc|kl|cost"
#define STEPS "step|steps|global_step|iter|iters|iteration|it|batch|round|update"
/* Numbers that are printed like metrics, but only name something. */
#define LABELS \
    "cuda|gpu|rank|local_rank|pid|line|port|fold|seed|worker|v_num|errno|params|parameters"
#define SEPARATORS "_/-. @"

enum { LONGEST_NAME = 48, LINE_BYTES = 4096 };
#define LARGEST_COUNT 1e15

/* Whether a part of the name, between separators, is one of the words. */
static bool mentions(const char *name, const char *words)
{
    Label lower = text_label("%s", name);
    for (char *letter = lower.text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    for (char *rest = lower.text, *part; (part = strsep(&rest, SEPARATORS));)
        if (text_among(part, words))
            return true;
    return false;
}

int printed_direction(const char *name)
{
    return mentions(name, FALLING "|error") || strcasestr(name, "loss") ? -1
                                                                        : mentions(name, RISING);
}

static const char *scope_of(const char *word, size_t length)
{
    Label part = text_label("%.*s", (int)length, word);
    return mentions(part.text, VALID) ? "valid" : mentions(part.text, "test") ? "test" : NULL;
}

Label printed_tag(const char *name)
{
    char plain[2 * LONGEST_NAME];
    text_printable(plain, sizeof plain, name);
    size_t head = strcspn(plain, SEPARATORS);
    const char *slash = strrchr(plain, '/'), *scope = scope_of(plain, head);
    if (scope && plain[head] && plain[head + 1])
        return text_label("%s/%s", scope, plain + head + 1);
    /* TensorBoard's own examples write "Loss/test". */
    if (slash && slash > plain && !strpbrk(slash + 1, SEPARATORS) &&
        (scope = scope_of(slash + 1, strlen(slash + 1))))
        return text_label("%s/%.*s", scope, (int)(slash - plain), plain);
    return text_label("script/%s", plain);
}

typedef struct Parser {
    const char *at;
    Printed *printed;
    const char *scope; /* "val_", "test_", "train_" or "": the line's latest word for one */
    Label previous;    /* the word before, if nothing but spaces has come between */
    bool best;         /* the next metric is a record so far, and not the present value */
} Parser;

typedef struct Value {
    double number, total; /* of a fraction; else 0 */
} Value;

static bool is_word_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* Returns the end of a plain number, or NULL for a time, a date, a version or the like. */
static const char *read_value(const char *text, Value *value)
{
    const char *digits = text + (*text == '-' || *text == '+');
    bool named = strncasecmp(digits, "nan", 3) == 0 || strncasecmp(digits, "inf", 3) == 0;
    if (!named && !isdigit((unsigned char)digits[*digits == '.']))
        return NULL;
    char *end;
    *value = (Value){strtod(text, &end), 0};
    if (digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x')
        return NULL;
    const char *slash = end + strspn(end, " ");
    if (*slash == '/' && isdigit((unsigned char)slash[1 + strspn(slash + 1, " ")]))
        value->total = strtod(slash + 1, &end);
    end += !named && text_starts_with(end, "ms") ? 2 : !named && *end == 's';
    bool goes_on = *end && strchr(":.-/,", *end) && isdigit((unsigned char)end[1]);
    return goes_on || is_word_letter(*end) || text_starts_with(end, "%|") ? NULL : end;
}

static Count count_of(Value value)
{
    bool sound = value.number >= 0 && value.number < LARGEST_COUNT && value.total < LARGEST_COUNT;
    return sound ? (Count){true, (int64_t)value.number, (int64_t)value.total} : (Count){0};
}

static void add_metric(Parser *parser, const char *word, Value value, bool assigned)
{
    Printed *printed = parser->printed;
    Label joined = text_label("%s_%s", parser->previous.text, word);
    const char *name = text_among(joined.text, "learning_rate|grad_norm") ? joined.text : word;
    bool general = text_among(name, "lr|learning_rate|grad_norm|time");
    bool familiar = mentions(name, RISING "|" FALLING) || strstr(name, "loss") ||
                    (general && !text_equal(name, "time"));
    bool scoped = mentions(text_label("%.*s", (int)strcspn(name, SEPARATORS), name).text,
                           VALID "|test|" TRAIN);
    /* "Using 4 GPUs" is no metric, and nor is "files: 3/10". */
    if (printed->count == MOST_PRINTED || text_among(name, LABELS) ||
        (!familiar && (!assigned || value.total)))
        return;
    Label whole = text_label("%s%s%s", parser->best ? "best_" : "",
                             general || scoped ? "" : parser->scope, name);
    printed->metrics[printed->count++] = (PrintedMetric){
        printed_tag(whole.text), value.total ? value.number / value.total : value.number, familiar};
    parser->best = false;
}

/* Steps past a word, and gives it in lower case; or "" if it is a path or too long for a name. */
static Label read_word(Parser *parser)
{
    const char *start = parser->at;
    while (is_word_letter(*parser->at) ||
           (*parser->at && strchr("/-@.", *parser->at) && is_word_letter(parser->at[1])))
        parser->at++;
    Label word = text_label("%.*s", (int)MIN(parser->at - start, LONGEST_NAME + 1), start);
    for (char *letter = word.text; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : tolower((unsigned char)*letter));
    bool is_name = !isdigit((unsigned char)*start) && !strchr(word.text, '.') &&
                   strlen(word.text) <= LONGEST_NAME;
    return is_name ? word : (Label){""};
}

/* Past what stands between a name and its value, as in 'loss': tensor(0.5 or Epoch [3/10]. */
static const char *skip_to_value(const char *at, bool *assigned)
{
    static const char *const wrappers[] = {"tensor(", "np.float32(", "np.float64(", "Array("};
    at += *at == '\'' || *at == '"';
    at += strspn(at, " \t");
    at += *assigned = *at == ':' || *at == '=';
    at += strspn(at, " \t");
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        at += text_starts_with(at, wrappers[i]) ? strlen(wrappers[i]) : 0;
    return at + (*at && strchr("'\"[", *at) ? 1 + strspn(at + 1, " ") : 0);
}

static void read_pair(Parser *parser)
{
    Label word = read_word(parser);
    bool assigned = false;
    Value value;
    const char *end = *word.text ? read_value(skip_to_value(parser->at, &assigned), &value) : NULL;
    Printed *printed = parser->printed;
    bool is_scope = text_among(word.text, VALID "|test|" TRAIN);
    if (is_scope)
        parser->scope = text_among(word.text, VALID)   ? "val_"
                        : text_among(word.text, TRAIN) ? "train_"
                                                       : "test_";
    parser->best |= text_equal(word.text, "best");
    if (end && text_among(word.text, STEPS))
        printed->step = printed->step.found ? printed->step : count_of(value);
    else if (end && text_among(word.text, "epoch|epochs|ep"))
        printed->epoch = count_of(value);
    else if (end && !is_scope)
        add_metric(parser, word.text, value, assigned);
    parser->previous = !end && *parser->at == ' ' ? word : (Label){""};
    parser->at = end ? end : parser->at;
}

/* tqdm's "45%|####  | 45/100 [00:01<00:01, ...]", and XGBoost's "[12] train-rmse:0.5". */
static void find_counts(Printed *printed, const char *text)
{
    const char *bar = strstr(text, "%|"), *counts = bar ? strstr(bar + 2, "| ") : NULL, *end;
    Value value;
    if (counts && read_value(counts + 2, &value) && value.total > 0)
        printed->bar = count_of(value);
    if (*text == '[' && (end = read_value(text + 1, &value)) && *end == ']')
        printed->step = count_of(value);
}

void printed_parse(Printed *printed, const char *line)
{
    printed->count = 0;
    printed->step = printed->epoch = printed->bar = (Count){0};
    printed->inner_bar = strstr(line, "\033[A");
    if (!strpbrk(line, "0123456789") && !strcasestr(line, "nan") && !strcasestr(line, "inf"))
        return;
    char text[LINE_BYTES];
    transcript_strip(text, sizeof text, line);
    find_counts(printed, text);
    for (Parser parser = {text, printed, .scope = ""}; *parser.at;) {
        if (is_word_letter(*parser.at))
            read_pair(&parser);
        else
            parser.at++;
    }
}
