/* command.json: what a script's run was started with, and what `stoker resume` needs to start it
 * again. The command may hold secrets, so only its owner can read the file. The environment is not
 * kept at all. */
#ifndef STOKER_SCRIPT_PROCESS_INVOCATION_H
#define STOKER_SCRIPT_PROCESS_INVOCATION_H

#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/recipe/recipe.h"

/* Start from {0}. */
typedef struct Invocation {
    json_t *words;     /* the command */
    Path folder;       /* the folder that the command runs in */
    json_t *overrides; /* "KEY=VALUE" */
    json_t *kept;      /* the steps of the checkpoints that were saved by hand */
    int64_t retries;   /* how often a failed script is resumed by itself */
    Label slurm_task;  /* that the script last ran in, or "" */
    Recipe recipe;     /* the defaults with the overrides; a script uses only a few settings */
} Invocation;

/* invocation_make describes a new command, to run in the working folder, and invocation_read a
 * stored one. Free the invocation even if they fail. */
bool invocation_make(Invocation *invocation, TextList words, Error *error);
bool invocation_read(Invocation *invocation, const char *run, Error *error);
bool invocation_set_words(Invocation *invocation, TextList words, Error *error);
/* Call this after making or reading the invocation. It refuses settings that mean nothing to a
 * script. */
bool invocation_apply_overrides(Invocation *invocation, TextList overrides, Error *error);
void invocation_free(Invocation *invocation);

/* Also writes recipe.cfg, which is for people and the settings view. */
bool invocation_write(const Invocation *invocation, const char *run, Error *error);
/* Checks that the user trusts the command: see engine/run/trust.h. */
bool invocation_check_trust(const Invocation *invocation, bool granted, Error *error);

static inline const char *invocation_word(const Invocation *invocation, size_t index)
{
    return json_to_text(json_array_get(invocation->words, index));
}

/* Returns the command for display, quoted as for a shell, with its secrets masked. */
Path invocation_line(const Invocation *invocation);
/* Returns the recipe's name, or else a name from the script's: "train" for `python train.py`,
 * and "mnist" for `python mnist/main.py`. */
Label invocation_name(const Invocation *invocation);
/* Returns the word that keeps the agent out of the command's Python, such as "-I" or "docker", or
 * NULL. */
const char *invocation_agent_blocker(const Invocation *invocation);

#endif
