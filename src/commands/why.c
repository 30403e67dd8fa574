/* stoker why */
#include "engine/diagnose/findings.h"
#include "engine/formats/run_files.h"
#include "engine/run/read/log_folders.h"
#include "engine/sweep/sweep.h"
#include "src/commands/commands.h"
#include "src/output.h"

/* A run, or the one folder of another tool's logs that is in or under `name`. */
static bool find_logs(const char *name, Path *folder, Error *error)
{
    if (sweep_find_model(name, folder, error))
        return true;
    Dictionary folders = {0};
    if (path_is_folder(name))
        log_folders_find(name, &folders);
    bool found = folders.count == 1 || dictionary_find(&folders, name) != DICTIONARY_ABSENT;
    if (found)
        *folder = path_format("%s", folders.count == 1 ? folders.words[0] : name);
    else if (folders.count)
        error_set(error, ERROR_INPUT, "%s has the logs of %zu runs; name one, such as %s", name,
                  folders.count, folders.words[0]);
    dictionary_free(&folders);
    return found;
}

static void print_json(const Findings *findings, const char *name, const char *run)
{
    json_t *list = json_array();
    for (const Finding *f = findings->items; f < findings->items + findings->count; f++)
        json_array_append_new(list,
                              json_pack("{ss sI so so so}", "cause", cause_name(f->cause), "step",
                                        (json_int_t)f->step, "summary", json_from_text(f->summary),
                                        "evidence", json_from_text(f->evidence), "fix",
                                        json_from_text(finding_fix(f, name, run).text)));
    output_json(list);
}

bool do_why(const Options *options, Error *error)
{
    const char *name = options->arguments.items[0];
    Path run;
    Findings findings;
    if (!find_logs(name, &run, error) || !findings_read(&findings, run.text, error))
        return false;
    name = run_is_sweep(path_folder(run.text).text) ? run.text : name;
    if (options->json)
        print_json(&findings, name, run.text);
    else if (!findings.count)
        puts("Nothing looks wrong.");
    for (size_t i = 0; !options->json && i < findings.count; i++) {
        fputs(i ? "\n" : "", stdout);
        output_finding(stdout, &findings.items[i], name, run.text);
    }
    return true;
}
