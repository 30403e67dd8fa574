/* The command line of any subcommand. */
#ifndef STOKER_OPTIONS_H
#define STOKER_OPTIONS_H

#include <stdio.h>

#include "engine/recipe/recipe.h"

/* Names the variables that main has set for Stoker's own libraries, which a script must not
 * inherit.
 */
#define SPIN_MARK "STOKER_OWN_VARIABLES"

typedef struct Options {
    TextList arguments;   /* the words that are not flags */
    size_t before_dashes; /* how many of those came before a `--` */
    TextList overrides, tags, varied, conditions, kept;
    Arena arena;
    TextList words; /* every word, from the subcommand on */
    const char *target, *text, *pretrained, *valid, *run_dir, *device, *from, *glyphs;
    const char *name, *sort, *launcher, *format, *dtype, *model;
    const char *output, *notify, *notify_command;
    const char *recipe_text; /* text to use in place of a recipe file, or NULL */
    int threads, ranks, jobs;
    int64_t top, step, trials, folds, retries;
    struct Ranks *launched; /* under a launcher, on rank 0 */
    bool paused, detach, plain, json, trust, check, help;
    bool queue, no_prune, csv, remove, checkpoints, importance;
} Options;

/* `accepted` lists the subcommand's flags as "set|json". With "command" among them, the first
 * argument ends the flags. Free the options even on failure. */
bool options_parse(Options *options, int count, char **words, const char *accepted, Error *error);
/* Removes the variables that SPIN_MARK names from the environment. */
void options_unset_own_variables(void);
void options_free(Options *options);
void options_describe(FILE *out, const char *accepted);

#endif
