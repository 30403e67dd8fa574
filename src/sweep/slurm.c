/* Handing trials to Slurm, through its own commands. What a job asks for, such as a partition or a
 * GPU, comes from sbatch's SBATCH_* variables. */
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/process.h"
#include "src/sweep/slots.h"
#include "src/sweep/worker.h"

#define JOB_NAME "stoker-sweep"
#define JOB_SCRIPT "job.sh"

/* The arguments pass through untouched. */
static const char SCRIPT[] = "#!/bin/sh\nexec \"$@\"\n";

/* These variables would hide our jobs from squeue or scancel, or have sbatch wait for a job, make
 * an array of it, or put its errors where we do not look. */
static const char *const withheld[] = {"SQUEUE_", "SCANCEL_",
                                       "SBATCH_WAIT=", "SBATCH_ARRAY_INX=", "SBATCH_ERROR="};

/* Returns an array to free(), or NULL. */
static char **tool_environment(void)
{
    char **all = process_environment(&(Buffer){0}), **next = all;
    for (char **variable = all; all && *variable; variable++) {
        bool is_withheld = false;
        for (size_t i = 0; i < COUNT_OF(withheld); i++)
            is_withheld |= text_starts_with(*variable, withheld[i]);
        if (!is_withheld)
            *next++ = *variable;
    }
    if (all)
        *next = NULL;
    return all;
}

static bool run_tool(const char *const *words, Buffer *output, Error *error)
{
    char **environment = tool_environment();
    bool ok = process_output(words, environment, output, error);
    free((void *)environment);
    return ok;
}

bool slurm_check(Error *error)
{
    Buffer output = {0};
    bool ok = run_tool((const char *[]){"sbatch", "--version", NULL}, &output, error);
    buffer_free(&output);
    return ok || error_within(error, "--launcher slurm");
}

/* Among any warnings, sbatch prints a line "ID", or "ID;CLUSTER" if it was given clusters. */
static bool read_job(Slot *slot, const char *output)
{
    int length;
    for (const char *line; (line = text_line(&output, &length));) {
        int digits = (int)strspn(line, "0123456789");
        if (!digits || (digits < length && line[digits] != ';'))
            continue;
        slot->job = text_label("%.*s", digits, line);
        slot->cluster = digits < length
                            ? text_label("--clusters=%.*s", length - digits - 1, line + digits + 1)
                            : (Label){""};
        return true;
    }
    return false;
}

/* Returns the last argument for a Slurm command about the slot's job. */
static const char *cluster_option(const Slot *slot)
{
    return *slot->cluster.text ? slot->cluster.text : NULL;
}

bool slurm_submit(const Slots *slots, Slot *slot, const char *task, Error *error)
{
    Path folder = path_absolute(slots->sweep->folder.text),
         script = path_join(folder.text, JOB_SCRIPT), program = path_of_program();
    Label processors = text_label("--cpus-per-task=%d", slots->threads);
    const char *words[] = {"sbatch",
                           "--parsable",
                           "--job-name",
                           JOB_NAME,
                           "--output=slurm-%j.out",
                           "--chdir",
                           folder.text,
                           slots->threads ? processors.text : "--ntasks=1",
                           script.text,
                           program.text,
                           SWEEP_WORKER,
                           "--device",
                           slots->device.text,
                           folder.text,
                           task,
                           NULL};
    Buffer output = {0};
    bool ok = file_replace(script.text, SCRIPT, strlen(SCRIPT), FILE_ATOMIC, error) &&
              run_tool(words, &output, error) &&
              (read_job(slot, output.data) || error_failed(error, "sbatch gave no job id"));
    buffer_free(&output);
    return ok;
}

static void take_output(const Slots *slots, Slot *slot)
{
    enum { MOST_BYTES = 1 << 20 };
    Path path = path_format("%s/slurm-%s.out", slots->sweep->folder.text, slot->job.text);
    Buffer text = {0};
    file_read_from(path.text, 0, MOST_BYTES, &text, &(Error){0});
    buffer_add(&slot->answer,
               text.data && strstr(text.data, "stoker: ") ? strstr(text.data, "stoker: ") : "");
    if (!text.length)
        unlink(path.text);
    buffer_free(&text);
}

static bool awaits_job(const Slot *slot, const Label *cluster)
{
    return slot->trial && !slot->is_done && text_equal(slot->cluster.text, cluster->text);
}

/* Asks Slurm about the jobs on the cluster of `first`. While Slurm cannot be reached, they are
 * assumed to be running. */
static void poll_cluster(Slots *slots, Slot *first)
{
    Buffer queued = {0};
    bool known = run_tool((const char *[]){"squeue", "--noheader", "--all", "--format=%i", "--name",
                                           JOB_NAME, cluster_option(first), NULL},
                          &queued, &(Error){0});
    for (Slot *slot = first; known && slot < slots->items + slots->count; slot++)
        if (awaits_job(slot, &first->cluster) &&
            (slot->is_done = !strstr(queued.data, text_label("\n%s\n", slot->job.text).text)))
            take_output(slots, slot);
    buffer_free(&queued);
}

void slurm_poll(Slots *slots)
{
    Dictionary asked = {0};
    for (Slot *slot = slots->items; slot < slots->items + slots->count; slot++) {
        if (!awaits_job(slot, &slot->cluster) ||
            dictionary_find(&asked, slot->cluster.text) != DICTIONARY_ABSENT)
            continue;
        dictionary_add(&asked, slot->cluster.text);
        poll_cluster(slots, slot);
    }
    dictionary_free(&asked);
}

void slurm_cancel(const Slot *slot)
{
    Buffer output = {0};
    run_tool((const char *[]){"scancel", slot->job.text, cluster_option(slot), NULL}, &output,
             &(Error){0});
    buffer_free(&output);
}
