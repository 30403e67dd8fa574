/* Choosing a tag for each name on a printed line. */
#include <math.h>

#include "engine/base/memory.h"
#include "engine/script/printed/printed.h"

int printed_direction(const char *name)
{
    unsigned kinds = words_meaning(name).any;
    return kinds & WORD_FALLING ? -1 : kinds & WORD_RISING ? 1 : 0;
}

/* "val" and "dev" are not roles at the end of an unfamiliar name. In "q_val" and "std_dev" they are
 * short for "value" and "deviation". */
static bool is_other_word(const char *name, const char *part, size_t length)
{
    return part > name && !part[length] && part[-1] != '/' && length == strlen("val") &&
           !printed_direction(name);
}

/* Returns the first role word of a name, or NULL. A best-so-far value such as "best_val_loss" has
 * no role. */
static const char *find_role(const char *name, Role *role)
{
    for (const char *part = name; *part; part += *part != '\0') {
        size_t length = strcspn(part, NAME_SEPARATORS);
        unsigned kinds = words_kinds(part, length);
        if (kinds & WORD_BEST)
            break;
        if ((*role = words_role(kinds)) && !is_other_word(name, part, length))
            return part;
        part += length;
    }
    *role = ROLE_NONE;
    return NULL;
}

Label printed_tag(const char *name)
{
    char plain[2 * LONGEST_NAME];
    text_printable(plain, sizeof plain, name);
    Role role;
    const char *word = find_role(plain, &role);
    if (role == ROLE_NONE || role == ROLE_TRAIN)
        return text_label("script/%s", plain);
    /* Remove the role word, with the separator after it or else the one before it. */
    const char *rest = word + strcspn(word, NAME_SEPARATORS);
    rest += *rest != '\0';
    int kept = (int)(word - plain) - (word > plain && !*rest);
    if (!kept && !*rest)
        return text_label("script/%s", plain);
    return text_label("%s/%.*s%s", role == ROLE_VALID ? "valid" : "test", kept, plain, rest);
}

static Label tag_of(const Name *name, const char *label, const char *text)
{
    static const char *const prefixes[] = {
        [ROLE_NONE] = "", [ROLE_TRAIN] = "train_", [ROLE_VALID] = "val_", [ROLE_TEST] = "test_"};
    Role own;
    bool needs_role = !(name->meaning.whole & WORD_OPTIMIZER) && !find_role(text, &own);
    return printed_tag(text_label("%s%s%s%s%s", name->is_best ? "best_" : "",
                                  needs_role ? prefixes[name->role] : "", label ? label : "",
                                  label ? "_" : "", text)
                           .text);
}

/* Whether the name must keep its optional words: beside "kl loss", "total loss" is not "loss". */
static bool has_sibling(const PrintedLine *line, const NamedValue *value)
{
    const Name *name = &value->name;
    for (const NamedValue *other = line->values; other < line->values + line->count; other++)
        if (other != value && other->name.role == name->role &&
            other->name.is_best == name->is_best && !(other->name.meaning.any & WORD_ROLE) &&
            text_ends_with(other->name.brief, name->brief))
            return true;
    return false;
}

static bool is_taken(const Printed *printed, const Label *tag)
{
    for (size_t i = 0; i < printed->count; i++)
        if (text_equal(printed->metrics[i].tag.text, tag->text) ||
            text_equal(printed->metrics[i].full_tag.text, tag->text))
            return true;
    return false;
}

static bool shares_name(const PrintedLine *line, const NamedValue *value)
{
    for (const NamedValue *other = line->values; other < line->values + line->count; other++)
        if (other != value && other->name.role == value->name.role &&
            text_equal(other->name.full, value->name.full))
            return true;
    return false;
}

/* A name that is printed twice on a line is told apart by its label, by the role of the name before
 * it, or by its place. */
static void choose_tags(PrintedMetric *metric, const Printed *printed, const PrintedLine *line,
                        const NamedValue *value)
{
    Name name = value->name;
    bool is_full = text_equal(name.full, name.brief);
    metric->tag = metric->full_tag = tag_of(&name, value->label, name.full);
    if ((!is_full || value->label) && !shares_name(line, value))
        metric->tag = tag_of(&name, NULL, has_sibling(line, value) ? name.full : name.brief);
    if (is_taken(printed, &metric->tag))
        metric->tag = metric->full_tag;
    if (!is_taken(printed, &metric->full_tag))
        return;
    name.role = value->nearby;
    Label tag = tag_of(&name, value->label, name.full);
    for (int place = 2; is_taken(printed, &tag); place++)
        tag = text_label("%.80s_%d", metric->full_tag.text, place);
    metric->tag = metric->full_tag = tag;
}

/* Whether a single point is enough to show that the value is a metric. */
static bool is_familiar(const PrintedLine *line, const Name *name, const PrintedMetric *metric)
{
    bool is_counted = line->counters.step.found || line->counters.epoch.found;
    bool is_held_out = !text_starts_with(metric->tag.text, "script/") && !metric->is_whole;
    /* A best-so-far value starts from 0 or infinity, before anything has been measured. */
    if ((name->is_best || name->meaning.first & WORD_BEST) && !isnormal(metric->value))
        return false;
    if (name_is_familiar(name))
        return is_held_out || !line->is_settings;
    return is_held_out && !(name->meaning.any & WORD_SETTING) &&
           !(name->meaning.last & (WORD_IDENTIFIER | WORD_FILLER)) &&
           (is_counted || name->meaning.any & WORD_DIRECTED);
}

void names_tag_line(Printed *printed, const PrintedLine *line)
{
    for (const NamedValue *value = line->values; value < line->values + line->count; value++) {
        const Token *number = value->number;
        const Name *name = &value->name;
        if (line->is_settings && !name_is_familiar(name))
            continue;
        PrintedMetric metric = {.value = number->value / (number->total ? number->total : 1),
                                .rounding = number->total ? 0 : number->rounding,
                                .is_whole = number->is_whole && !number->total};
        choose_tags(&metric, printed, line, value);
        metric.familiar = is_familiar(line, name, &metric);
        printed->metrics[printed->count++] = metric;
    }
}
