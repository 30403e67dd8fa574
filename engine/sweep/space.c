#include "engine/sweep/space.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "engine/base/number.h"
#include "engine/base/random.h"
#include "engine/base/secrets.h"
#include "engine/recipe/settings.h"

enum { USUAL_TRIALS = 24 };
#define LOGARITHMIC_FROM 100
#define KEY_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

typedef struct Axis {
    Label key;
    Dictionary values; /* empty for a range */
    double low, high;
    bool whole;
} Axis;

typedef struct Space {
    Axis axes[MOST_VARIED];
    size_t count;
    Axis seeds; /* kept apart, because each seed is combined with every point of the other axes */
    bool has_range;
    double grid;
} Space;

static bool has_whole_numbers(const SpaceRequest *request, const char *key, const char *range)
{
    const Setting *setting = request->of_script ? NULL : setting_find(key);
    if (setting)
        return setting->type == SETTING_INTEGER || setting->type == SETTING_INTEGERS;
    const char *dots = strstr(range, "..");
    return request->of_script && strspn(range, "-0123456789") == (size_t)(dots - range) &&
           !dots[2 + strspn(dots + 2, "-0123456789")];
}

/* Commas within brackets belong to one value: [64,32],[128]. For a script, a value may be empty. */
static bool read_list(Axis *axis, const char *values, bool of_script, Error *error)
{
    for (const char *start = values, *end;; start = end + 1) {
        int depth = 0;
        for (end = start; *end && (*end != ',' || depth > 0); end++)
            depth += (*end == '[' || *end == '(') - (*end == ']' || *end == ')');
        Path copy = path_format("%.*s", (int)(end - start), start);
        const char *value = text_trim(copy.text);
        if (!*value && !(of_script && strchr(values, ',')))
            return error_input(error, "a value is empty");
        if (dictionary_find(&axis->values, value) != DICTIONARY_ABSENT)
            return error_input(
                error, "%s is there twice",
                *value ? text_excerpt(
                             secrets_mask_word(text_label("--%s", axis->key.text).text, value).text)
                             .text
                       : "the empty value");
        if (dictionary_add(&axis->values, value) == DICTIONARY_ABSENT)
            return error_memory(error);
        if (!*end)
            return true;
    }
}

static bool read_axis(Axis *axis, const SpaceRequest *request, const char *text, Error *error)
{
    size_t length = strspn(text, KEY_LETTERS);
    if (!length || text[length] != '=')
        return error_input(error, "write KEY=A,B,C or KEY=LOW..HIGH");
    axis->key = text_label("%.*s", (int)length, text);
    const char *values = text + length + 1, *dots = strstr(values, "..");
    if (!dots || strchr(values, '/'))
        return read_list(axis, values, request->of_script, error);
    if (!number_parse(text_label("%.*s", (int)(dots - values), values).text, &axis->low) ||
        !number_parse(dots + 2, &axis->high))
        return error_input(error, "a range is two numbers, LOW..HIGH");
    axis->whole = has_whole_numbers(request, axis->key.text, values);
    return (axis->low < axis->high && (!axis->whole || ceil(axis->low) <= floor(axis->high))) ||
           error_input(error, "the range is empty; its first number must be the lower");
}

static Label shown(const char *varied)
{
    return text_excerpt(secrets_mask_word("", varied).text);
}

static bool read_space(Space *space, const SpaceRequest *request, Error *error)
{
    if ((!request->varied.count && !request->folds) ||
        request->varied.count + (request->folds > 0) > MOST_VARIED)
        return error_input(error, "give --vary KEY=A,B,C or --vary KEY=LOW..HIGH, up to %d times",
                           MOST_VARIED);
    for (size_t i = 0; i < request->varied.count; i++) {
        const char *text = request->varied.items[i];
        bool is_seed = text_starts_with(text, "seed=") && !strstr(text, "..");
        Axis *axis = is_seed ? &space->seeds : &space->axes[space->count++];
        for (size_t j = 0; j < i; j++)
            if (!strncmp(text, request->varied.items[j], strcspn(text, "=") + 1))
                return error_input(error, "--vary %s: that is varied already", shown(text).text);
        if (!read_axis(axis, request, text, error))
            return error_within(error, "--vary %s", shown(text).text);
        space->has_range |= !axis->values.count;
        space->grid *= is_seed ? 1 : (double)MAX(axis->values.count, 1);
    }
    return true;
}

/* `place` is from 0 to under 1. */
static Label value_at(const Axis *axis, double place)
{
    double low = axis->whole ? ceil(axis->low) : axis->low,
           high = axis->whole ? floor(axis->high) + 1 : axis->high;
    bool logarithmic = low > 0 && axis->high >= LOGARITHMIC_FROM * axis->low * (1 - 1e-9);
    double value = logarithmic ? low * pow(high / low, place) : low + (high - low) * place;
    if (axis->whole)
        return text_label("%.0f", fmin(floor(value), high - 1));
    /* Three digits, or as many more as a narrow range needs. */
    int digits =
        3 +
        (logarithmic ? 0 : (int)CLAMP(log10(fmax(fabs(low), fabs(high)) / (high - low)), 0, 12));
    return number_exact(CLAMP(strtod(text_label("%.*g", digits, value).text, NULL), low, high));
}

/* Roberts' additive recurrence, which covers a cube evenly however many points are taken. Its
 * steps are the powers of the root of x^(d+1) = x + 1, and the seed shifts it. */
static double spread(size_t point, size_t axis, size_t axes, uint64_t key)
{
    double root = 2;
    for (int i = 0; i < 64; i++)
        root = pow(1 + root, 1 / (double)(axes + 1));
    return fmod(random_uniform(key, axis) + (double)point * pow(root, -(double)(axis + 1)), 1);
}

static json_t *point_of(const Space *space, size_t point, size_t points, uint64_t key)
{
    json_t *chosen = json_object();
    uint64_t size = (uint64_t)fmin(space->grid, 1e18);
    uint64_t cell = points < size ? random_permuted(key, point, size) : point;
    for (const Axis *axis = space->axes; axis < space->axes + space->count; axis++) {
        size_t count = axis->values.count;
        double place = spread(point, (size_t)(axis - space->axes), space->count, key);
        size = MAX(size / MAX(count, 1), 1);
        json_object_set_new(
            chosen, axis->key.text,
            json_from_text(
                !count ? value_at(axis, place).text
                       : axis->values.words[space->has_range ? (size_t)(place * (double)count)
                                                             : cell / size % count]));
    }
    return chosen;
}

static bool has_equal(const json_t *trials, const json_t *chosen)
{
    for (size_t i = 0; i < json_array_size(trials); i++)
        if (json_equal(json_array_get(trials, i), chosen))
            return true;
    return false;
}

static json_t *list_trials(const Space *space, const SpaceRequest *request, Error *error)
{
    size_t folds = (size_t)MAX(request->folds, 1), seeds = MAX(space->seeds.values.count, 1);
    size_t repeats = seeds * folds;
    double points = space->has_range
                        ? (double)(request->trials ? request->trials : USUAL_TRIALS)
                        : fmin(space->grid, request->trials ? (double)request->trials : INFINITY);
    if (points * (double)repeats > MOST_TRIALS) {
        error_set(error, ERROR_INPUT,
                  "that makes %.0f trials, and a sweep has at most %d; give --trials a smaller "
                  "number to sample",
                  points * (double)repeats, MOST_TRIALS);
        return NULL;
    }
    json_t *trials = json_array();
    for (size_t i = 0; i < (size_t)points * repeats; i++) {
        json_t *chosen = point_of(space, i / repeats, (size_t)points,
                                  random_key(request->seed, RANDOM_SWEEP, 0));
        if (space->seeds.values.count)
            json_object_set_new(chosen, "seed",
                                json_from_text(space->seeds.values.words[i / folds % seeds]));
        if (request->folds)
            json_object_set_new(chosen, KEY_FOLD, json_sprintf("%zu", i % folds + 1));
        if (!has_equal(trials, chosen)) /* a range of whole numbers may have few distinct values */
            json_array_append(trials, chosen);
        json_decref(chosen);
    }
    return trials;
}

json_t *space_trials(const SpaceRequest *request, Error *error)
{
    Space space = {.grid = 1};
    json_t *trials =
        read_space(&space, request, error) ? list_trials(&space, request, error) : NULL;
    for (size_t i = 0; i < space.count; i++)
        dictionary_free(&space.axes[i].values);
    dictionary_free(&space.seeds.values);
    return trials;
}

/* {{KEY}} stands for {KEY} itself, and a shell's ${KEY} is left alone. */
static bool fill_word(Buffer *out, const char *word, const json_t *chosen, size_t number,
                      json_t *unused, Error *error)
{
    for (const char *at = word; *at;) {
        size_t braces = *at != '{' || (at > word && at[-1] == '$') ? 0 : at[1] == '{' ? 2 : 1;
        size_t length = braces ? strspn(at + braces, KEY_LETTERS) : 0;
        if (!length || strspn(at + braces + length, "}") < braces) {
            buffer_append(out, at++, 1);
            continue;
        }
        Label key = text_label("%.*s", (int)length, at + braces);
        const json_t *value = json_object_get(chosen, key.text);
        if (braces == 1 && !value && !text_equal(key.text, "trial"))
            return error_input(error,
                               "nothing fills {%s}; give --vary %s=..., or write {{%s}} to keep it",
                               key.text, key.text, key.text);
        buffer_add(out, braces == 2 ? text_label("{%s}", key.text).text
                        : value     ? json_to_text(value)
                                    : text_label("%zu", number).text);
        json_object_del(unused, braces == 1 ? key.text : "");
        at += length + 2 * braces;
    }
    return !out->failed || error_memory(error);
}

Path space_fill_word(const char *word, const json_t *chosen, size_t number)
{
    Buffer text = {0};
    bool ok = fill_word(&text, word, chosen, number, NULL, &(Error){0});
    Path filled = path_format("%s", ok && text.data ? text.data : "");
    buffer_free(&text);
    return filled;
}

/* Whether the word is {KEY} or NAME={KEY}, and the trial's value for that key is empty. */
static bool is_left_out(const char *word, const json_t *chosen)
{
    size_t name = strspn(word, KEY_LETTERS "+");
    const char *brace = name && word[name] == '=' ? word + name + 1 : word;
    size_t length = *brace == '{' ? strspn(brace + 1, KEY_LETTERS) : 0;
    const json_t *value =
        length && text_equal(brace + 1 + length, "}")
            ? json_object_get(chosen, text_label("%.*s", (int)length, brace + 1).text)
            : NULL;
    return value && !*json_to_text(value);
}

json_t *space_fill(const json_t *command, const json_t *chosen, size_t number, Error *error)
{
    json_t *words = json_array(), *unused = json_copy((json_t *)chosen);
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(command); i++) {
        Buffer word = {0};
        const char *given = json_to_text(json_array_get(command, i));
        ok = fill_word(&word, given, chosen, number, unused, error);
        if (!is_left_out(given, chosen) && (word.length || !*given))
            json_array_append_new(words, json_string(word.data ? word.data : ""));
        buffer_free(&word);
    }
    const char *key = json_object_iter_key(json_object_iter(unused));
    ok = ok && (!key ||
                error_input(error, "--vary %s: the command has no {%s} for its values", key, key));
    ok = ok &&
         (json_array_size(words) || error_input(error, "--vary: an empty value leaves no command"));
    json_decref(unused);
    if (!ok)
        json_decref(words);
    return ok ? words : NULL;
}
