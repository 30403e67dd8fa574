/* A mirror is the working folder of one trial of a script. It looks like the user's folder, so the
 * script reads what it always reads, but what the script writes there is the trial's alone.
 *
 * It has real folders, a copy of each small file, and a link to everything else. The folders above
 * the user's are mirrored too, so that "../data" works. The agent (stoker_agent/mirror.py) makes a
 * linked file private before the script writes to it. It also lists what the script writes outside
 * the mirror, and saves what was there before; only one trial at a time has the turn to do that.
 *
 * When the trial ends, all that it has written moves to its store: files/ in its run's folder.
 *
 * Under files/ in the sweep's folder, while trial-1 runs:
 *   .trial-1/root/      the mirror, by absolute path
 *   .trial-1/copies     the stamp and path of each copy; written last, so it marks a whole mirror
 *   .trial-1/outside    the paths that the script has written outside
 *   .trial-1/before/    what was at those paths, by absolute path
 *   .turn               a link whose target is the name of the trial that has the turn
 *   .in-turns           exists once any trial has taken the turn */
#ifndef STOKER_SRC_SWEEP_FILES_MIRROR_H
#define STOKER_SRC_SWEEP_FILES_MIRROR_H

#include "engine/sweep/sweep.h"

/* The folder in a store for files from outside the user's folder. They are stored by absolute
 * path. */
#define STORE_ELSEWHERE "/_absolute"

typedef struct Mirror {
    Path folder; /* the user's folder */
    Path area;   /* the trial's folder under files/, such as .trial-1 */
    Path root;
    Path run, store;
} Mirror;

Mirror mirror_of(const Sweep *sweep, const Trial *trial);
/* These two convert between a leaf of the store and the real path that it stands for. */
Path mirror_real_path(const Mirror *mirror, const char *leaf);
Path mirror_stored_path(const Mirror *mirror, const char *real);
/* Whether the path is named like a download or a cache, which all trials can use. */
bool mirror_is_data(const Mirror *mirror, const char *real);
/* Whether the file is named like a trained model, and is not in a cache. */
bool mirror_is_model(const char *real);

/* Makes the mirror, including whatever an earlier start of the trial wrote. `working` gets the
 * folder to run the script in. That is the user's own folder if the command cannot run anywhere
 * else. */
bool mirror_build(const Mirror *mirror, const char *program, Path *working, Error *error);
/* Changes the folder that the trial's script is resumed in. */
bool mirror_set_working_folder(const Mirror *mirror, const char *folder, Error *error);

/* gather.c */

/* Gives the user's folder the data that the trial has fetched before `time`, for later trials. */
void mirror_share_data(const Mirror *mirror, double time);
/* For a trial that is not running: fills its store, puts back what it has overwritten outside, and
 * removes its mirror. Calling it again finishes the work after a kill or a failure. */
bool mirror_gather(const Mirror *mirror, Error *error);
/* Whether the script writes outside its mirror, so that trials must run one at a time. */
bool mirror_needs_turns(const Sweep *sweep);

#endif
