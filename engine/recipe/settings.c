#include "engine/recipe/settings.h"

#include <assert.h>

#include "engine/base/text.h"

#define SETTING(member, kind) \
    .name = #member, .offset = offsetof(Recipe, member), .type = SETTING_##kind
#define FRACTION .high = 1, .below_high = true
#define MANY 1e12

#define MEMBER(Record, key, member, kind) \
    .name = (key), .offset = offsetof(Record, member), .type = SETTING_##kind
#define RECORDS(Record, table) .members = (table), .record_size = sizeof(Record)

static const Setting group_members[] = {
    {MEMBER(GroupSettings, "layers", layers, TEXTS)},
    {MEMBER(GroupSettings, "lr", lr, NUMBER), .high = 1e30},
    {MEMBER(GroupSettings, "weight_decay", weight_decay, NUMBER), .high = 1e3},
    {MEMBER(GroupSettings, "frozen", frozen, FLAG)},
    {0},
};

static const Setting timeline_members[] = {
    {MEMBER(TimelineEntry, "at", at, INTEGER), .high = MANY, .required = true},
    {MEMBER(TimelineEntry, "do", command, TEXT), .required = true},
    {0},
};

static const Setting callback_members[] = {
    {MEMBER(CallbackSettings, "library", library, PATH)},
    {MEMBER(CallbackSettings, "argument", argument, TEXT)},
    {MEMBER(CallbackSettings, "command", command, TEXT)},
    {MEMBER(CallbackSettings, "on", on, TEXTS)},
    {MEMBER(CallbackSettings, "every", every, INTEGER), .low = 1, .high = MANY},
    {MEMBER(CallbackSettings, "until", until, INTEGER), .low = 1, .high = MANY},
    {0},
};

const Setting settings[] = {
    {SETTING(name, TEXT), "", "the start of the run folder's name"},
    {SETTING(note, TEXT), "", "free text, shown in the menu", .adjustable = true},
    {SETTING(seed, INTEGER), "1", "the seed of all random numbers", .high = 9e18},

    {SETTING(precision, TEXT), "fp32", "bf16 is mixed precision; tf32 is for GPUs",
     .choices = "fp32|tf32|bf16"},
    {MEMBER(Recipe, "script", timeline, RECORDS), "",
     "a timeline of commands to run at given steps", RECORDS(TimelineEntry, timeline_members)},
    {SETTING(callbacks, RECORDS), "", "code and commands to run on events",
     RECORDS(CallbackSettings, callback_members), .adjustable = true},

    {SETTING(data.kind, TEXT), "table", "the data source", .names_kind = true},
    {SETTING(data.train, PATH), "", "the training file", .by_kind = true, .or_pair = true,
     .adjustable = true},
    {SETTING(data.train_labels, PATH), "", "the training labels", .by_kind = true,
     .adjustable = true},
    {SETTING(data.valid, PATH), "", "the validation file", .by_kind = true, .or_pair = true,
     .adjustable = true},
    {SETTING(data.valid_labels, PATH), "", "the validation labels", .by_kind = true,
     .adjustable = true},
    {SETTING(data.test, PATH), "", "a file to score once, at the end", .by_kind = true,
     .or_pair = true, .adjustable = true},
    {SETTING(data.test_labels, PATH), "", "the test labels", .by_kind = true, .adjustable = true},
    {SETTING(data.valid_share, NUMBER), "0.2", "the share held out without a validation file",
     FRACTION, .by_kind = true},
    {SETTING(data.hold_out, TEXT), "distinct", "how the held-out rows are chosen",
     .choices = "distinct|rows|last", .by_kind = true},
    {SETTING(data.split_by, TEXT), "", "the column whose groups are held out whole",
     .by_kind = true, .only_if_given = true},
    {SETTING(data.split_time, TEXT), "", "the column by which the latest rows are held out",
     .by_kind = true, .only_if_given = true},
    {SETTING(data.folds, INTEGER), "0", "the number of cross-validation folds", .low = 2,
     .high = 100, .by_kind = true},
    {SETTING(data.fold, INTEGER), "0", "the fold that is held out", .low = 1, .high = 100,
     .by_kind = true},
    {SETTING(data.fold_use, TEXT), "test",
     "whether the held-out fold is the test or the validation set", .choices = "test|valid",
     .by_kind = true},
    {SETTING(data.drop, INTEGERS), "", "lines of the training file to leave out", .low = 1,
     .high = MANY, .adjustable = true, .only_if_given = true},
    {SETTING(data.target, TEXT), "", "the column to predict", .by_kind = true},
    {SETTING(data.task, TEXT), "auto", "whether the target is a class or a number", .by_kind = true,
     .choices = "auto|classification|regression"},
    {SETTING(data.encoding, TEXT), "auto", "the files' text encoding, as iconv names it",
     .by_kind = true},
    {SETTING(data.sheet, TEXT), "", "the sheet of a workbook to read", .by_kind = true},
    {SETTING(data.conventions, TEXTS),
     "headers, merged, totals, strays, schema, preferences, history, replies",
     "the common file conventions to recognise",
     .choices = "headers|merged|totals|strays|schema|preferences|history|replies", .by_kind = true},
    {SETTING(data.trim, FLAG), "false", "strip the spaces around texts", .by_kind = true},
    {SETTING(data.separator, TEXT), "auto", "the separator between cells", .by_kind = true,
     .choices = "auto|comma|semicolon|tab|bar"},
    {SETTING(data.header, TEXT), "auto", "whether a row names the columns", .by_kind = true,
     .choices = "auto|true|false"},
    {SETTING(data.decimal, TEXT), "auto", "the decimal mark", .by_kind = true,
     .choices = "auto|point|comma"},
    {SETTING(data.dates, TEXT), "auto", "the order of a date such as 01/02/2024", .by_kind = true,
     .choices = "auto|day_first|month_first"},
    {SETTING(data.relabel, PAIRS), "", "target values to rename", .by_kind = true},
    {SETTING(data.missing, TEXTS), "", "more spellings of a missing value", .by_kind = true},
    {SETTING(data.ignore, TEXTS), "", "columns to leave out", .by_kind = true},
    {SETTING(data.numeric, TEXTS), "", "columns to read as numbers", .by_kind = true},
    {SETTING(data.categorical, TEXTS), "", "columns to read as categories", .by_kind = true},
    {SETTING(data.infer, FLAG), "false", "find calendars, durations, ids and postal codes",
     .by_kind = true},
    {SETTING(data.bins, INTEGER), "0", "the most bins for a numeric column", .high = 256,
     .by_kind = true},
    {SETTING(data.format, TEXT), "auto", "a click log's file format",
     .choices = "auto|csv|tsv|libsvm", .by_kind = true},
    {SETTING(data.bucket, TEXTS), "", "columns of counts to put in buckets", .by_kind = true},
    {SETTING(data.hash, TEXTS), "", "columns whose values are hashed", .by_kind = true},
    {SETTING(data.hash_size, INTEGER), "1000000", "the number of buckets for a hashed column",
     .low = 2, .high = 2e9, .by_kind = true},
    {SETTING(data.min_count, INTEGER), "2", "how often a value must occur to have an id", .low = 1,
     .high = 4e9, .by_kind = true},
    {SETTING(data.text, TEXTS), "", "the one or two columns of text", .by_kind = true},
    {SETTING(data.vocab, PATH), "", "the tokenizer's vocabulary", .by_kind = true},
    {SETTING(data.tokenizer, TEXT), "words", "how sentences become tokens",
     .choices = "words|characters|sentencepiece", .by_kind = true},
    {SETTING(data.vocab_size, INTEGER), "0", "the largest vocabulary to learn", .low = 8,
     .high = 1 << 22, .by_kind = true},
    {SETTING(data.max_tokens, INTEGER), "128", "the most tokens of an example", .low = 5,
     .high = 1 << 16, .by_kind = true},
    {SETTING(data.noise, NUMBER), "0.05", "the relative noise of a simulated curve", FRACTION,
     .by_kind = true},
    {SETTING(data.valid_examples, INTEGER), "2048", "simulated curves to validate on", .high = 1e7,
     .by_kind = true},

    {SETTING(model.kind, TEXT), "mlp", "the model family", .names_kind = true},
    {SETTING(model.hidden, INTEGERS), "256, 128", "the width of each hidden layer", .low = 1,
     .high = 1 << 20, .by_kind = true},
    {SETTING(model.activation, TEXT), "relu", "the hidden layers' activation", .by_kind = true,
     .choices = "relu|gelu|tanh"},
    {SETTING(model.norm, TEXT), "none", "the hidden layers' normalisation", .by_kind = true,
     .choices = "none|batch|layer"},
    {SETTING(model.dropout, NUMBER), "0", "the share of activations dropped", FRACTION,
     .adjustable = true},
    {SETTING(model.residual, FLAG), "false", "add a layer's input to its output", .by_kind = true},
    {SETTING(model.embedding, INTEGER), "16", "the width of a category's embedding", .low = 1,
     .high = 4096, .by_kind = true},
    {SETTING(model.members, INTEGER), "1", "the networks whose outputs are averaged", .low = 1,
     .high = 8, .by_kind = true},
    {SETTING(model.cross_layers, INTEGER), "3", "the number of cross layers", .low = 1,
     .high = 1024, .by_kind = true},
    {SETTING(model.stacked, FLAG), "false", "put the hidden layers after the cross layers",
     .by_kind = true},
    {SETTING(model.bottom, INTEGERS), "64", "the hidden layers for the numeric features", .low = 1,
     .high = 1 << 20, .by_kind = true},
    {SETTING(model.embed_reg, NUMBER), "0", "the L2 penalty on the embedding tables", .high = 1e3,
     .by_kind = true},
    {SETTING(model.net_reg, NUMBER), "0", "the L2 penalty on the other parameters", .high = 1e3,
     .by_kind = true},
    {SETTING(model.layers, INTEGER), "0", "the number of layers", .low = 1, .high = 1024,
     .by_kind = true},
    {SETTING(model.width, INTEGER), "0", "the width of a token's vector", .low = 1, .high = 1 << 16,
     .by_kind = true},
    {SETTING(model.heads, INTEGER), "0", "attention heads in a layer", .low = 1, .high = 1 << 16,
     .by_kind = true},
    {SETTING(model.feed_forward, INTEGER), "0", "the width inside a feed-forward", .low = 1,
     .high = 1 << 20, .by_kind = true},
    {SETTING(model.norm_first, FLAG), "false", "normalise a sub-layer's input, not its sum",
     .by_kind = true},
    {SETTING(model.inner_dropout, NUMBER), "0",
     "dropout of attention weights, and inside a feed-forward", FRACTION, .by_kind = true,
     .adjustable = true, .only_if_given = true},
    {SETTING(model.pretrained, PATH), "", "a checkpoint's folder, a run, or a hub name",
     .by_kind = true, .or_name = true},
    {SETTING(model.init, PATH), "", "a run or a safetensors file to take weights from"},
    {SETTING(model.init_layers, TEXTS), "", "the layers to take; none means all"},

    {SETTING(lora.rank, INTEGER), "0", "the rank of the adapters; 0 trains every weight",
     .high = 1024, .only_if_given = true},
    {SETTING(lora.alpha, NUMBER), "0", "the adapters' scale, times their rank", .high = 1e6,
     .only_if_given = true},
    {SETTING(lora.dropout, NUMBER), "0", "the share of an adapter's inputs dropped", FRACTION,
     .only_if_given = true, .adjustable = true},
    {SETTING(lora.targets, TEXTS), "", "the linear layers to adapt; none means all of the blocks'",
     .only_if_given = true},

    {SETTING(loss.kind, TEXT), "auto", "what is minimised",
     .choices = "auto|cross_entropy|binary_cross_entropy|mse|l1"},
    {SETTING(loss.label_smoothing, NUMBER), "0", "the share of a label spread over all classes",
     FRACTION, .adjustable = true},
    {SETTING(loss.class_weights, NUMBERS), "", "a weight for each class", .low = 1e-9, .high = 1e9,
     .adjustable = true},
    {SETTING(loss.balanced, FLAG), "false", "weigh classes by their rarity", .adjustable = true},

    {SETTING(optimizer.kind, TEXT), "adamw", "the optimizer", .names_kind = true},
    {SETTING(optimizer.base, TEXT), "adamw", "the optimizer that takes SAM's gradient",
     .names_base = true, .by_kind = true},
    {SETTING(optimizer.rho, NUMBER), "0.05", "the radius of SAM's perturbation", .high = 1e3,
     .by_kind = true, .adjustable = true},
    {SETTING(optimizer.bound, NUMBER), "0.3",
     "Helen's least perturbation, as a share of the radius", .high = 1, .by_kind = true,
     .adjustable = true},
    {SETTING(optimizer.perturb_net, FLAG), "false", "have Helen perturb the dense network too",
     .by_kind = true},
    {SETTING(optimizer.adaptive, FLAG), "false", "perturb the dense network as ASAM does",
     .by_kind = true},
    {SETTING(optimizer.lazy, FLAG), "false", "update only a batch's rows of the tables"},
    {SETTING(optimizer.lr, NUMBER), "1e-3", "the base learning rate", .high = 1e30,
     .adjustable = true},
    {SETTING(optimizer.weight_decay, NUMBER), "0", "weight decay", .high = 1e3, .adjustable = true},
    {SETTING(optimizer.decay_all, FLAG), "false", "decay biases and norm parameters too",
     .adjustable = true},
    {SETTING(optimizer.clip_norm, NUMBER), "0", "the largest global gradient norm", .high = 1e30,
     .adjustable = true},
    {SETTING(optimizer.betas, NUMBERS), "0.9, 0.999", "the decay of Adam's two moments", FRACTION,
     .by_kind = true, .adjustable = true},
    {SETTING(optimizer.eps, NUMBER), "1e-8", "added to the denominator", .low = 1e-30, .high = 1,
     .by_kind = true, .adjustable = true},
    {SETTING(optimizer.momentum, NUMBER), "0", "momentum", FRACTION, .by_kind = true,
     .adjustable = true},
    {SETTING(optimizer.nesterov, FLAG), "false", "Nesterov's form of momentum", .by_kind = true,
     .adjustable = true},
    {SETTING(optimizer.alpha, NUMBER), "0.99", "the decay of RMSprop's mean square", FRACTION,
     .by_kind = true, .adjustable = true},
    {SETTING(optimizer.momentum_decay, NUMBER), "0.004", "how fast NAdam's momentum grows",
     .high = 1, .by_kind = true, .adjustable = true},
    {SETTING(optimizer.groups, NAMED), "", "layers with a rate and decay of their own",
     RECORDS(GroupSettings, group_members), .adjustable = true},

    {SETTING(schedule.kind, TEXT), "constant", "the rate's shape after warm-up", .names_kind = true,
     .adjustable = true},
    {SETTING(schedule.warmup, NUMBER), "0", "warm-up: a share of the run, or updates", .high = MANY,
     .adjustable = true},
    {SETTING(schedule.cooldown, INTEGERS), "",
     "the step at which the rate starts to decay to 0, and the updates that it takes", .high = MANY,
     .adjustable = true, .only_if_given = true},
    {SETTING(schedule.min_lr, NUMBER), "0", "the rate that the schedule falls to", .high = 1e30,
     .by_kind = true, .adjustable = true},
    {SETTING(schedule.step_size, NUMBER), "0.25", "a step's or half a cycle's length", .low = 1e-9,
     .high = MANY, .by_kind = true, .adjustable = true},
    {SETTING(schedule.factor, NUMBER), "0.1", "what each cut multiplies the rate by", .low = 1e-9,
     .high = 1, .by_kind = true, .adjustable = true},
    {SETTING(schedule.patience, INTEGER), "0", "validations without gain before a cut",
     .high = MANY, .by_kind = true, .adjustable = true},
    {SETTING(schedule.rise, NUMBER), "0.3", "the share of the cycle that rises", FRACTION,
     .by_kind = true, .adjustable = true},
    {SETTING(schedule.start_divisor, NUMBER), "25", "the peak rate divided by the first", .low = 1,
     .high = MANY, .by_kind = true, .adjustable = true},
    {SETTING(schedule.end_divisor, NUMBER), "1e4", "the first rate divided by the last",
     .low = 1e-9, .high = MANY, .by_kind = true, .adjustable = true},

    {SETTING(train.epochs, INTEGER), "0", "passes over the data", .low = 1, .high = 1e9,
     .adjustable = true},
    {SETTING(train.max_steps, INTEGER), "0", "stop after this many updates", .low = 1, .high = MANY,
     .adjustable = true},
    {SETTING(train.batch_size, INTEGER), "0", "examples in a micro-batch", .low = 1,
     .high = 1 << 24, .adjustable = true},
    {SETTING(train.batch_tokens, INTEGER), "0", "target tokens in a micro-batch", .low = 1,
     .high = 1 << 24, .adjustable = true},
    {SETTING(train.accumulate, INTEGER), "1", "micro-batches in an update", .low = 1,
     .high = 1 << 16, .adjustable = true},
    {SETTING(train.shuffle_rows, INTEGER), "0", "shuffle within blocks of this many rows",
     .high = MANY},
    {SETTING(train.skip_spikes, NUMBER), "0",
     "standard deviations above the usual at which an update is skipped", .high = 1e3,
     .adjustable = true, .only_if_given = true},
    {SETTING(train.stuck_seconds, NUMBER), "30",
     "the least silence after which a script is called stuck; 0 for never", .high = 1e9,
     .adjustable = true, .only_if_given = true},
    {SETTING(train.recompute, FLAG), "false",
     "compute each block again for its gradient, to save memory", .adjustable = true,
     .only_if_given = true},
    {SETTING(train.on_nonfinite, TEXT), "auto", "what a non-finite loss or gradient leads to",
     .choices = "auto|pause|stop|skip|rollback", .adjustable = true},

    {SETTING(eval.metrics, TEXTS), "", "what validation reports beside the loss"},
    {SETTING(eval.every, INTEGER), "0", "updates between validations", .high = MANY,
     .adjustable = true},
    {SETTING(eval.monitor, TEXT), "", "the metric that picks the best weights"},
    {SETTING(eval.mode, TEXT), "auto", "whether the monitor should fall or rise",
     .choices = "auto|min|max"},
    {SETTING(eval.patience, INTEGER), "0", "validations without gain before stopping", .high = MANY,
     .adjustable = true},
    {SETTING(eval.min_gain, NUMBER), "0", "the least relative improvement that resets the patience",
     FRACTION, .adjustable = true, .only_if_given = true},
    {SETTING(eval.threshold, NUMBER), "0.5", "the probability above which a row is positive",
     .low = 1e-30, FRACTION, .only_if_given = true},
    {SETTING(eval.temperature, NUMBER), "0", "a language model's sampling temperature; 0 is greedy",
     .high = 100, .adjustable = true, .only_if_given = true},
    {SETTING(eval.reply_tokens, INTEGER), "256", "the most tokens of a language model's reply",
     .low = 1, .high = 1 << 20, .adjustable = true, .only_if_given = true},
    {SETTING(eval.beam, INTEGER), "1", "the beam width of a translation's search", .low = 1,
     .high = 64, .adjustable = true, .only_if_given = true},
    {SETTING(eval.length_penalty, NUMBER), "1",
     "the power of its length that a hypothesis's score is divided by", .high = 10,
     .adjustable = true, .only_if_given = true},

    {SETTING(checkpoint.every, INTEGER), "0", "updates between checkpoints", .high = MANY,
     .adjustable = true},
    {SETTING(checkpoint.keep, INTEGER), "3", "how many routine checkpoints stay", .low = 1,
     .high = MANY, .adjustable = true},
    {SETTING(checkpoint.discard, FLAG), "false", "remove the checkpoints when the run finishes",
     .adjustable = true},

    {SETTING(log.histograms_every, INTEGER), "10", "updates between gradient histograms",
     .high = MANY, .adjustable = true, .only_if_given = true},
    {SETTING(log.formats, TEXTS), "", "files of curves to keep beside the events",
     .choices = "csv|jsonl", .adjustable = true},
};

const size_t setting_count = COUNT_OF(settings);
static_assert(COUNT_OF(settings) <= RECIPE_MAX_SETTINGS, "raise RECIPE_MAX_SETTINGS");

/* What other tools call our settings. */
static const struct {
    const char *theirs, *ours;
} synonyms[] = {
    {"learning_rate", "optimizer.lr"},
    {"steps", "train.max_steps"},
    {"label", "data.target"},
    {"max_grad_norm", "optimizer.clip_norm"},
};

const Setting *setting_find(const char *name)
{
    for (size_t i = 0; i < setting_count; i++)
        if (text_equal(settings[i].name, name))
            return &settings[i];
    return NULL;
}

const Setting *setting_holding(const char *name)
{
    for (const Setting *setting = settings; setting < settings + setting_count; setting++)
        if (setting->type == SETTING_NAMED &&
            text_starts_with(name, text_label("%s.", setting->name).text))
            return setting;
    return setting_find(name);
}

bool setting_is_section(const char *name)
{
    for (size_t i = 0; i < setting_count; i++)
        if (text_starts_with(settings[i].name, name) && settings[i].name[strlen(name)] == '.')
            return true;
    return false;
}

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static const char *nearest_setting(const char *name)
{
    Nearest whole = {.wanted = name}, last = {.wanted = last_part(name)};
    const char *elsewhere = NULL;
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (text_equal(synonyms[i].theirs, last.wanted))
            return synonyms[i].ours;
    for (size_t i = 0; i < setting_count; i++) {
        const char *part = last_part(settings[i].name);
        nearest_offer(&whole, settings[i].name);
        nearest_offer(&last, part);
        if (last.found == part)
            elsewhere = settings[i].name;
    }
    bool moved = elsewhere && (!whole.found || (last.distance == 0 && whole.distance > 2));
    return moved ? elsewhere : whole.found;
}

bool setting_unknown(const char *name, Error *error)
{
    if (setting_is_section(name))
        return error_input(error, "%s is a section; write %s = { ... };", name, name);
    const char *nearest = nearest_setting(name);
    if (nearest)
        return error_input(error, "unknown setting %s; did you mean %s?", name, nearest);
    return error_input(error, "unknown setting %s; stoker.cfg(5) lists them all", name);
}

const Setting *setting_kind(const Setting *setting)
{
    int section = (int)(last_part(setting->name) - setting->name);
    return setting_find(text_label("%.*skind", section, setting->name).text);
}

bool setting_applies(const Setting *setting, const Recipe *recipe)
{
    return !setting->by_kind || kind_in_use_takes(recipe, setting->name);
}

static bool wraps_none(const Kind *kind, const char *name, const void *context)
{
    (void)name, (void)context;
    return !kind->base;
}

Path setting_choices(const Setting *setting, const Recipe *recipe)
{
    if (setting->names_kind || setting->names_base)
        return kind_names(recipe, kind_section(setting->name),
                          setting->names_base ? wraps_none : NULL, NULL);
    return path_format("%s", setting->choices ? setting->choices : "");
}
