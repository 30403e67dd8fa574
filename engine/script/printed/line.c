#include "engine/script/printed/line.h"

#include <ctype.h>
#include <math.h>

#define LARGEST_COUNT 1e15
enum { MOST_NAME_WORDS = 5 };

Count count_of(const Token *number)
{
    bool sound = number->kind == TOKEN_NUMBER && number->value >= 0 &&
                 number->value < LARGEST_COUNT && number->total < LARGEST_COUNT;
    return sound ? (Count){true, (int64_t)number->value, (int64_t)number->total} : (Count){0};
}

bool phrase_add(Phrase *phrase, const Token *word)
{
    if (phrase->count == MOST_PHRASE_WORDS)
        return false;
    phrase->words[phrase->count++] = word;
    phrase->whole |= word->meaning.whole;
    phrase->any |= word->meaning.any;
    return true;
}

/* Returns false if the name would be too long. */
static bool append_word(char name[LONGEST_NAME + 1], const char *word)
{
    size_t length = strlen(name);
    if (length + 1 + strlen(word) > LONGEST_NAME)
        return false;
    if (length)
        name[length++] = '_';
    memcpy(name + length, word, strlen(word) + 1);
    return true;
}

/* Boosting libraries number their validation sets: "valid_1's l2" and "validation_0-logloss". For
 * such a word, this returns the text after the role word. Otherwise it returns NULL. */
static const char *set_number(const Token *word)
{
    const char *number = strchr(word->text, '_');
    bool is_set = number && text_starts_with(word->text, "valid") &&
                  word->meaning.first & WORD_VALID && isdigit((unsigned char)number[1]) &&
                  (!number[2] || number[2] == '_');
    return is_set ? number + 1 : NULL;
}

/* "time" and "ms/batch" are durations, and "img/s" and "samples_per_second" are speeds. */
static bool is_duration(const Name *name)
{
    const char *text = name->brief, *slash = strrchr(text, '/');
    bool is_speed = name->meaning.last & WORD_DURATION && !(name->meaning.first & WORD_DURATION) &&
                    ((slash && slash[1] == 's') || strstr(text, "per_s"));
    return name->meaning.any & WORD_DURATION && !is_speed &&
           (!(name->meaning.any & WORD_METRIC) || strstr(text, "time_cost") ||
            strstr(text, "cost_time") || name->meaning.last & WORD_UNIT);
}

/* Adds a word to the name's full text, and to its brief text if it belongs there. Returns false if
 * the name would be too long. */
static bool add_word(Name *name, const Token *word)
{
    const char *number = set_number(word);
    if (number) {
        name->role = ROLE_VALID;
        return append_word(name->full, number) &&
               (!number[1] || append_word(name->brief, number + 2));
    }
    return append_word(name->full, word->text) &&
           (word->meaning.whole & WORD_OPTIONAL || append_word(name->brief, word->text));
}

bool name_from_phrase(Name *name, const Phrase *phrase)
{
    *name = (Name){.is_best = phrase->whole & WORD_BEST};
    size_t words = 0;
    for (size_t i = 0; i < phrase->count; i++) {
        unsigned kinds = phrase->words[i]->meaning.whole;
        Role role = words_role(kinds);
        /* A name with two roles, such as "train val gap", has neither. */
        if (role && (!name->role || role == name->role))
            name->role = role;
        else if (!(kinds & (WORD_FILLER | WORD_BEST | WORD_PLURAL)) &&
                 (++words > MOST_NAME_WORDS || !add_word(name, phrase->words[i])))
            return false;
    }
    if (!*name->brief)
        memcpy(name->brief, name->full, sizeof name->brief);
    name->meaning = words_meaning(name->brief);
    return !(phrase->whole & WORD_REMARK) && !is_duration(name);
}

bool name_is_familiar(const Name *name)
{
    return name->meaning.any & WORD_METRIC &&
           !((name->meaning.first | name->meaning.last) & WORD_SETTING);
}

NamedValue *line_add(PrintedLine *line, const Name *name, const Token *number)
{
    const Meaning *meaning = &name->meaning;
    unsigned kinds = number->is_whole                        ? meaning->whole | meaning->last
                     : number->value == floor(number->value) ? meaning->whole
                                                             : 0;
    bool identifies = kinds & (WORD_IDENTIFIER | WORD_COUNTER) && !name_is_familiar(name);
    bool counts_bits =
        number->is_whole && number->value >= 16 && text_ends_with(name->brief, "precision");
    /* "Accuracy: 98/100" is a share, and "files: 3/10" is progress. */
    bool is_progress = number->total && !(meaning->any & WORD_DIRECTED);
    bool is_two = strchr(name->brief, '/') && strchr(number->text, '/'); /* "loss/acc: 0.5/0.9" */
    if (line->count == MOST_PRINTED || !*name->brief || identifies || counts_bits || is_progress ||
        is_two || number->is_grouped)
        return NULL;
    line->values[line->count] = (NamedValue){.name = *name, .number = number};
    return &line->values[line->count++];
}
