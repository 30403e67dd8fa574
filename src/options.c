#include "src/options.h"

#include <getopt.h>
#include <stdlib.h>

#include "engine/backend/backend.h"
#include "engine/base/number.h"
#include "engine/base/path.h"

typedef struct Flag {
    const char *name, *value; /* `value` names the argument of a flag that takes one */
    enum {
        FLAG_SWITCH,
        FLAG_TEXT,
        FLAG_SECRET,
        FLAG_LIST,
        FLAG_SETTING,
        FLAG_COUNT,
        FLAG_LARGE_COUNT
    } type;
    size_t offset;
    const char *help; /* for FLAG_SETTING, ends in the setting's name */
} Flag;

#define AT(member) offsetof(Options, member)
enum { FIRST_FLAG = 256 };

static const Flag flags[] = {
    {"target", "COLUMN", FLAG_TEXT, AT(target), "the column of a table to predict"},
    {"text", "COLUMN[,COLUMN]", FLAG_TEXT, AT(text),
     "the column of text, or the two columns of a pair"},
    {"pretrained", "MODEL", FLAG_TEXT, AT(pretrained),
     "start from a model's folder, a run, or a Hugging Face name"},
    {"valid", "FILE", FLAG_TEXT, AT(valid), "validate on this file, not on held-out rows"},
    {"set", "KEY=VALUE", FLAG_LIST, AT(overrides), "change a setting of stoker.cfg(5); repeatable"},
    {"lr", "RATE", FLAG_SETTING, AT(overrides), "short for --set optimizer.lr"},
    {"epochs", "N", FLAG_SETTING, AT(overrides), "short for --set train.epochs"},
    {"batch-size", "N", FLAG_SETTING, AT(overrides), "short for --set train.batch_size"},
    {"seed", "N", FLAG_SETTING, AT(overrides), "short for --set seed"},
    {"name", "NAME", FLAG_TEXT, AT(name), "the start of the run folder's name"},
    {"vary", "KEY=VALUES", FLAG_LIST, AT(varied), "a list A,B,C or a range LOW..HIGH; repeatable"},
    {"trials", "N", FLAG_LARGE_COUNT, AT(trials), "how many combinations of settings to try"},
    {"folds", "K", FLAG_LARGE_COUNT, AT(folds),
     "cross-validate: a sweep with a trial for each fold"},
    {"jobs", "N", FLAG_COUNT, AT(jobs), "how many of a sweep's trials run at once"},
    {"no-prune", NULL, FLAG_SWITCH, AT(no_prune), "run every trial to its end"},
    {"launcher", "NAME", FLAG_TEXT, AT(launcher),
     "local, or slurm to submit the trials with sbatch"},
    {"queue", NULL, FLAG_SWITCH, AT(queue), "wait until the device is free, in order of arrival"},
    {"sort", "KEY", FLAG_TEXT, AT(sort), "sort by score, a metric or a setting; -KEY reverses"},
    {"where", "KEY=VALUE", FLAG_LIST, AT(conditions),
     "list only the runs that match; also < and >; repeatable"},
    {"csv", NULL, FLAG_SWITCH, AT(csv), "print CSV"},
    {"remove", NULL, FLAG_SWITCH, AT(remove), "remove the tags instead"},
    {"checkpoints", NULL, FLAG_SWITCH, AT(checkpoints), "delete only the checkpoints"},
    {"from", "STEP|best", FLAG_TEXT, AT(from), "the checkpoint to use"},
    {"format", "FORMAT", FLAG_TEXT, AT(format), "a language model's format: merged, peft or gguf"},
    {"dtype", "TYPE", FLAG_TEXT, AT(dtype), "the weights' dtype: float32, bfloat16 or float16"},
    {"model", "NAME", FLAG_TEXT, AT(model), "one of a script's models, or a copy such as its EMA"},
    {"retries", "N", FLAG_LARGE_COUNT, AT(retries),
     "resume a script by itself after a crash, up to N times"},
    {"keep", "COLUMN,...", FLAG_LIST, AT(kept), "copy these columns, after the predictions"},
    {"importance", NULL, FLAG_SWITCH, AT(importance), "show each column's permutation importance"},
    {"tag", "TAG", FLAG_LIST, AT(tags),
     "tag the run; `runs` filters by it; `metrics` prints that curve"},
    {"top", "N", FLAG_LARGE_COUNT, AT(top), "list this many rows (default 50)"},
    {"step", "N", FLAG_LARGE_COUNT, AT(step), "list the rows of this update, by loss"},
    {"run-dir", "DIR", FLAG_TEXT, AT(run_dir), "put the run here, not under ./runs"},
    {"device", "DEVICE", FLAG_TEXT, AT(device), "auto, cpu, cuda or cuda:N"},
    {"threads", "N", FLAG_COUNT, AT(threads), "how many threads compute"},
    {"ranks", "N", FLAG_COUNT, AT(ranks), "split each batch among this many processes"},
    {"notify", "URL", FLAG_SECRET, AT(notify),
     "post the run's news to a Slack, Discord or ntfy address"},
    {"notify-command", "CMD", FLAG_SECRET, AT(notify_command),
     "run this on such news, with JSON on its input"},
    {"output", "FILE", FLAG_TEXT, AT(output), "the file to write; also -o"},
    {"detach", NULL, FLAG_SWITCH, AT(detach), "return once the run is live, and leave it training"},
    {"paused", NULL, FLAG_SWITCH, AT(paused), "pause before the first update"},
    {"plain", NULL, FLAG_SWITCH, AT(plain), "print lines instead of opening the dashboard"},
    {"json", NULL, FLAG_SWITCH, AT(json), "print the result as JSON"},
    {"trust", NULL, FLAG_SWITCH, AT(trust), "run the callbacks or command of someone else's run"},
    {"check", NULL, FLAG_SWITCH, AT(check), "compare every operation of each GPU with the CPU's"},
    {"glyphs", "SET", FLAG_TEXT, AT(glyphs), "draw charts in braille, block or ascii"},
    {"help", NULL, FLAG_SWITCH, AT(help), "show this help"},
};

static bool is_accepted(const Flag *flag, const char *accepted)
{
    return text_among(flag->name, accepted) || text_equal(flag->name, "help");
}

static void add_item(TextList *list, const char *item)
{
    ((const char **)list->items)[list->count++] = item;
}

static bool add_setting(Options *options, const char *name, const char *value, Error *error)
{
    const char *assignment = arena_string(&options->arena, path_format("%s=%s", name, value).text);
    if (assignment)
        add_item(&options->overrides, assignment);
    return assignment || error_memory(error);
}

/* Blanks the word in the command line, which other users of the machine can read with ps. */
static bool take_secret(Options *options, const char **place, char *word, Error *error)
{
    *place = arena_string(&options->arena, word);
    memset(word, '*', strlen(word));
    return *place || error_memory(error);
}

static bool store(Options *options, const Flag *flag, const char *value, Error *error)
{
    void *place = (char *)options + flag->offset;
    int64_t count;
    if (flag->type == FLAG_SWITCH)
        *(bool *)place = true;
    else if (!*value)
        return error_input(error, "--%s needs %s", flag->name, flag->value);
    else if (flag->type == FLAG_TEXT)
        *(const char **)place = value;
    else if (flag->type == FLAG_SECRET)
        return take_secret(options, place, (char *)value, error);
    else if (flag->type == FLAG_LIST)
        add_item(place, value);
    else if (flag->type == FLAG_SETTING)
        return add_setting(options, strrchr(flag->help, ' ') + 1, value, error);
    else if (flag->type == FLAG_LARGE_COUNT)
        return (number_parse_integer(value, place) && *(int64_t *)place >= 1) ||
               error_input(error, "--%s %s: give a whole number above 0", flag->name, value);
    else if (number_parse_integer(value, &count) && count >= 1 && count <= MOST_THREADS)
        *(int *)place = (int)count;
    else
        return error_input(error, "--%s %s: give a whole number from 1 to %d", flag->name, value,
                           MOST_THREADS);
    return true;
}

static bool unknown_flag(const char *word, const char *command, const char *accepted, Error *error)
{
    Nearest nearest = {.wanted = word + strspn(word, "-")};
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (is_accepted(flag, accepted))
            nearest_offer(&nearest, flag->name);
    if (nearest.found)
        return error_input(error, "%s takes no %s; did you mean --%s?", command, word,
                           nearest.found);
    return error_input(error, "%s takes no %s; see `stoker %s --help`", command, word, command);
}

bool options_parse(Options *options, int count, char **words, const char *accepted, Error *error)
{
    const char *device = getenv("STOKER_DEVICE");
    *options = (Options){.words = {(const char *const *)words, (size_t)count},
                         .device = device && *device ? device : "auto",
                         .glyphs = getenv("STOKER_GLYPHS")};
    TextList *lists[] = {&options->arguments, &options->overrides,  &options->tags,
                         &options->varied,    &options->conditions, &options->kept};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!(lists[i]->items = arena_alloc(&options->arena, (size_t)count, sizeof(char *))))
            return error_memory(error);
    struct option known[COUNT_OF(flags) + 1] = {{0}}, *next = known;
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (is_accepted(&flags[i], accepted))
            *next++ =
                (struct option){flags[i].name, flags[i].value != NULL, NULL, FIRST_FLAG + (int)i};

    const char *letters = text_among("command", accepted)  ? "+:h"
                          : text_among("output", accepted) ? "-:ho:"
                                                           : "-:h";
    opterr = 0;
    for (int found, at = 1; (found = getopt_long(count, words, letters, known, NULL)) != -1;
         at = optind) {
        if (found == 1)
            add_item(&options->arguments, optarg);
        else if (found == 'h')
            options->help = true;
        else if (found == 'o')
            options->output = optarg;
        else if (found == ':' && optopt == 'o')
            return error_input(error, "-o needs FILE");
        else if (found == '?')
            return unknown_flag(words[at], words[0], accepted, error);
        else if (!store(options, &flags[(found == ':' ? optopt : found) - FIRST_FLAG],
                        found == ':' || !optarg ? "" : optarg, error))
            return false;
    }
    options->before_dashes = options->arguments.count;
    while (optind < count)
        add_item(&options->arguments, words[optind++]);
    return !options->glyphs || text_among(options->glyphs, "braille|block|ascii|") ||
           error_input(
               error,
               "no glyphs are called %s; give --glyphs or STOKER_GLYPHS braille, block or ascii",
               options->glyphs);
}

void options_free(Options *options)
{
    arena_free(&options->arena);
}

void options_describe(FILE *out, const char *accepted)
{
    for (const Flag *flag = flags; flag < flags + COUNT_OF(flags); flag++)
        if (is_accepted(flag, accepted))
            fprintf(out, "  %-22s %s\n",
                    text_label("--%s %s", flag->name, flag->value ? flag->value : "").text,
                    flag->help);
}

void options_unset_own_variables(void)
{
    Label own = text_label("%s " SPIN_MARK, getenv(SPIN_MARK) ? getenv(SPIN_MARK) : "");
    for (char *rest = own.text, *name; (name = strsep(&rest, " "));)
        unsetenv(name);
}
