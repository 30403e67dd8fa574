/* A finding: one thing that is wrong with a run, the evidence for it, and what to do about it.
 *
 * The rules of engine/diagnose derive some findings from a run's curves. Others are facts that a
 * trainer or a script's agent knows while it runs, and those are stored as events. */
#ifndef STOKER_RUN_FINDING_H
#define STOKER_RUN_FINDING_H

#include "engine/base/json.h"
#include "engine/base/text.h"

enum { REMEDY_WORDS = 2, REMEDY_WORD_BYTES = 288 };

typedef enum RemedyKind {
    REMEDY_ADVICE,  /* no command can do it */
    REMEDY_STEER,   /* `stoker ctl`, with each word as a command */
    REMEDY_RESUME,  /* `stoker resume`, with each word as a setting */
    REMEDY_FORK,    /* `stoker fork`, likewise */
    REMEDY_RETRAIN, /* `stoker train` on the run's own recipe, likewise */
} RemedyKind;

typedef struct Remedy {
    RemedyKind kind;
    char words[REMEDY_WORDS][REMEDY_WORD_BYTES]; /* commands or settings; "" if unused */
    int64_t from;                                /* the checkpoint of a fork or a rollback */
    char advice[1024];                           /* what it does: "roll back and try rates" */
} Remedy;

/* All of its text is printable, and each member is one line. */
typedef struct Finding {
    char id[64];  /* such as "lr-too-high"; `why --json` calls it the cause */
    int64_t step; /* at which the trouble began */
    char summary[320], evidence[1536];
    Remedy remedy;

    /* The rest is for the findings of a script's agent. */
    bool is_from_script;
    char file[1024], source[320]; /* the user's line that is nearest to the cause, or "" */
    int64_t line;                 /* 0 if unknown */
    char explains[320];           /* the ids of the findings that it explains away: "a|b" */
} Finding;

#define FINDING_WRITE(field, ...) text_format((field), sizeof(field), __VA_ARGS__)

/* `first` and `second` are its words, and may be NULL. */
Remedy remedy_make(RemedyKind kind, const char *advice, const char *first, const char *second);

/* Reads the object of an agent's `finding` message: see engine/script/record/diagnosis.h. None of
 * it is trusted, so its fix is only ever advice. Returns false if it lacks a valid id or a summary.
 */
bool finding_from_agent(Finding *finding, const json_t *message);
/* The stored form, and the way back. A stored remedy is advice, or a new run with one setting. */
json_t *finding_to_json(const Finding *finding);
bool finding_from_json(Finding *finding, const json_t *stored);
/* Whether `id` is short, and has only lower-case letters, digits and hyphens. */
bool finding_is_valid_id(const char *id);

/* Adds the finding's id, file and line to a set. Returns false if the set already had them. */
bool finding_is_new(const Finding *finding, Dictionary *seen);

/* The summary, after "train.py:41  " if the place is known. */
Path finding_headline(const Finding *finding);
/* The remedy as a shell command for the run called `name` in the folder `run`, or else its advice.
 */
Path finding_fix(const Finding *finding, const char *name, const char *run);
/* Appends the lines that `stoker why` prints. `fix` is from finding_fix, or NULL to leave it out.
 */
void finding_describe(const Finding *finding, const char *fix, Buffer *text);

#endif
