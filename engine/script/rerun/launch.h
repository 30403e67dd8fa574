/* What the agent is told, in its environment, at one start of the script.
 *
 * The host also writes it into the run's folder. There the `stoker run` of each other machine finds
 * it, and starts its own command in the same way. */
#ifndef STOKER_SCRIPT_RERUN_LAUNCH_H
#define STOKER_SCRIPT_RERUN_LAUNCH_H

#include "engine/script/job.h"

typedef struct Launch {
    double time;      /* tells one start from the next */
    char purpose[16]; /* such as "resume"; "" for the first start */
    char checkpoint[sizeof(Path)];
    bool has_run_up;
    double last_alive; /* see Rerun */
} Launch;

/* The part that each machine has for itself. */
typedef struct LaunchPlace {
    const char *socket;      /* the name of the host's */
    const char *folder;      /* the run's RUN_RESUME, or one in its place */
    const char *seed_folder; /* keeps the PYTHONHASHSEED that all starts share */
    const Workplace *workplace;
    bool checks;
} LaunchPlace;

/* Adds them as process_environment takes them. */
void launch_add_variables(const Launch *launch, const LaunchPlace *place, Buffer *variables);
/* Copies the seed that launch_add_variables has drawn. */
void launch_copy_seed(const char *from_folder, const char *to_folder);

void launch_write(const Launch *launch, const char *run);
/* Returns false if the run has no start under way. */
bool launch_read(Launch *launch, const char *run);
void launch_withdraw(const char *run);

#endif
