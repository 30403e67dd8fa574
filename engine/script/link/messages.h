/* Listening to a script: the messages of its agents, which agents.h lists, and its output. */
#ifndef STOKER_SCRIPT_LINK_MESSAGES_H
#define STOKER_SCRIPT_LINK_MESSAGES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct Script Script;

/* The model that the script is training now, as its agents describe it. */
typedef struct Training {
    int64_t count;      /* how many trainings the script has begun */
    int64_t first_step; /* of this one */
    int64_t ranks, local_ranks;
    char framework[32]; /* "" for a plain loop */
    char no_checkpoint[160], no_eval[160],
        no_rate[160];    /* the agent's reasons for refusing these, or "" */
    char no_resume[160]; /* why the script cannot be brought back to where it is, or "" */
    double bytes;        /* about how large a checkpoint is */
    bool keeps_best;     /* the framework saves the best weights by the monitor */
    double began_at;     /* by the clock */
    double updated_at, longest_gap; /* the latest update's time, and the most between two */
    bool is_new;                    /* the ranks have not been given the run's state yet */
    bool is_over;                   /* the training has ended, or has lost a rank's agent */
    bool is_away; /* this host has taken the run over, and not all ranks have found it yet */
} Training;

/* Takes in what the agents have sent and what the script has printed, after waiting up to that long
 * for an agent. Returns whether more is waiting. */
bool script_listen(Script *script, double seconds);
/* Listens until all that the script has printed so far has been heard. */
void script_catch_up(Script *script);

#endif
