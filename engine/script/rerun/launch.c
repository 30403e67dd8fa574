#include "engine/script/rerun/launch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "engine/formats/run_files.h"

#define HASH_SEED "hash-seed"
#define LAUNCH_FILE RUN_RESUME "/launch.json"

static const JsonField fields[] = {JSON_FIELD(Launch, time), JSON_FIELD(Launch, purpose),
                                   JSON_FIELD(Launch, checkpoint), JSON_FIELD(Launch, has_run_up),
                                   JSON_FIELD(Launch, last_alive)};

/* The order of a set of strings decides many a vocabulary and split, so all starts share a seed. */
static Label hash_seed(const char *folder)
{
    Path path = path_join(folder, HASH_SEED);
    const char *given = getenv("PYTHONHASHSEED");
    Buffer stored = {0};
    uint32_t drawn = 0;
    bool has_one = file_read(path.text, sizeof(Label), &stored, &(Error){0}) && stored.length;
    if (!has_one && getrandom(&drawn, sizeof drawn, 0) != sizeof drawn)
        drawn = (uint32_t)getpid();
    Label seed = has_one ? text_label("%lu", strtoul(stored.data, NULL, 10) & UINT32_MAX)
                 : given && *given && !text_equal(given, "random")
                     ? text_label("%s", given)
                     : text_label("%" PRIu32, MAX(drawn, 1));
    buffer_free(&stored);
    if (!has_one)
        file_replace(path.text, seed.text, strlen(seed.text), FILE_ATOMIC, &(Error){0});
    return seed;
}

void launch_copy_seed(const char *from_folder, const char *to_folder)
{
    file_copy(path_join(from_folder, HASH_SEED).text, path_join(to_folder, HASH_SEED).text,
              &(Error){0});
}

void launch_add_variables(const Launch *launch, const LaunchPlace *place, Buffer *variables)
{
    buffer_printf(variables, "STOKER_AGENT=%s%c", place->socket, '\0');
    buffer_printf(variables, "STOKER_RESUME_FOLDER=%s%c", place->folder, '\0');
    buffer_printf(variables, "STOKER_RERUN=%s%c", launch->purpose, '\0');
    buffer_printf(variables, "STOKER_RESUME=%s%c", launch->checkpoint, '\0');
    buffer_printf(variables, "STOKER_RUN_UP=%s%c", launch->has_run_up ? "1" : "", '\0');
    buffer_printf(variables, "STOKER_LAST_ALIVE=%.3f%c", launch->last_alive, '\0');
    buffer_printf(variables, "PYTHONHASHSEED=%s%c", hash_seed(place->seed_folder).text, '\0');
    buffer_printf(variables, "STOKER_CHECK=%s%c", place->checks ? "1" : "", '\0');
    if (place->checks) /* a check must open no window, and make no run in a service */
        buffer_printf(variables, "MPLBACKEND=Agg%cWANDB_MODE=disabled%c", '\0', '\0');
    if (*place->workplace->files.text)
        buffer_printf(variables, "STOKER_FILES=%s%cPWD=%s%c", place->workplace->files.text, '\0',
                      place->workplace->folder.text, '\0');
}

void launch_write(const Launch *launch, const char *run)
{
    json_t *stored = json_from_fields(launch, fields, COUNT_OF(fields));
    if (stored)
        json_write_file(path_join(run, LAUNCH_FILE).text, stored, FILE_ATOMIC, &(Error){0});
    json_decref(stored);
}

bool launch_read(Launch *launch, const char *run)
{
    json_t *stored = json_read_file(path_join(run, LAUNCH_FILE).text, &(Error){0});
    bool exists = stored;
    *launch = (Launch){0};
    json_to_fields(stored, launch, fields, COUNT_OF(fields));
    json_decref(stored);
    return exists;
}

void launch_withdraw(const char *run)
{
    file_remove(path_join(run, LAUNCH_FILE).text, &(Error){0});
}
