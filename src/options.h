/* The command line of any subcommand. */
#ifndef STOKER_OPTIONS_H
#define STOKER_OPTIONS_H

#include <stdio.h>

#include "engine/recipe/recipe.h"

typedef struct Options {
    TextList arguments; /* what is not a flag */
    TextList overrides;
    TextList words; /* all, from the subcommand on */
    const char *target, *text, *pretrained, *valid, *run_dir, *device, *from, *tag, *glyphs;
    int threads, ranks;
    struct Ranks *launched; /* under a launcher, on rank 0 */
    bool detach, plain, json, trust, check, help;
} Options;

/* `accepted` lists the subcommand's flags as "set|json". Free the options even on failure. */
bool options_parse(Options *options, int count, char **words, const char *accepted, Error *error);
void options_free(Options *options);
void options_describe(FILE *out, const char *accepted);

#endif
