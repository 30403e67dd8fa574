/* stoker check: runs a script for a few updates and one validation, in a temporary run and a mirror
 * of the user's folder, and prints its mistakes. */
#include <inttypes.h>
#include <stdlib.h>

#include "engine/formats/run_files.h"
#include "src/commands/commands.h"
#include "src/hosting.h"
#include "src/nodes/node.h"
#include "src/nodes/place.h"
#include "src/output.h"

/* The curves of so few updates say nothing, unless a value was not finite. */
static bool is_mistake(const Finding *finding)
{
    return finding->is_from_script || text_among(finding->id, "failed|non-finite");
}

static void print_json(const FindingList *list, const json_t *checks, int64_t updates)
{
    json_t *findings = json_array(), *checked = json_array(), *unchecked = json_object(), *reason;
    const char *id;
    for (const Finding *finding = list->items; finding < list->items + list->count; finding++)
        json_array_append_new(findings, output_finding_json(finding, finding->remedy.advice, ""));
    json_object_foreach ((json_t *)checks, id, reason) {
        if (*json_to_text(reason))
            json_object_set(unchecked, id, reason);
        else
            json_array_append_new(checked, json_string(id));
    }
    output_json(json_pack("{so so so sI}", "findings", findings, "checked", checked, "not_checked",
                          unchecked, "updates", (json_int_t)updates));
}

static void print_text(const FindingList *list, const json_t *checks, int64_t updates)
{
    Buffer text = {0};
    for (const Finding *finding = list->items; finding < list->items + list->count; finding++) {
        finding_describe(finding, finding->is_from_script ? finding->remedy.advice : NULL, &text);
        buffer_printf(&text, "\n");
    }
    char verdict[sizeof((Findings *)0)->verdict];
    text_format(verdict, sizeof verdict, "%s in %" PRId64 " updates.",
                list->count == 1 ? "1 finding"
                : list->count    ? text_label("%zu findings", list->count).text
                                 : "No mistake was found",
                updates);
    findings_append_unchecked(verdict, sizeof verdict, checks);
    printf("%s%s\n", text.data ? text.data : "", verdict);
    buffer_free(&text);
}

static bool report(const char *run, const Options *options, Error *error)
{
    RunStatus status;
    Findings findings = {0};
    if (!status_read(run, &status, error) || !findings_read(&findings, run, error))
        return false;
    FindingList *list = &findings.list;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!list->items[i].is_from_script) /* its own remedy is for a run that is kept */
            list->items[i].remedy =
                remedy_make(REMEDY_ADVICE, "fix that, and check again", NULL, NULL);
        if (is_mistake(&list->items[i]))
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    json_t *checks = findings_read_checks(run);
    bool ok = status.state != RUN_STOPPED || error_failed(error, "the check was interrupted");
    ok = ok && (checks || kept ||
                error_input(error, "nothing was checked: the command has made no backward pass "
                                   "that Stoker's agent could see"));
    if (ok)
        (options->json ? print_json : print_text)(list, checks, status.step);
    json_decref(checks);
    findings_free(&findings);
    if (ok && kept)
        *error = (Error){.kind = ERROR_FAILED};
    return ok && !kept;
}

/* If the user's files could not all be put back, the folder still has them. */
static void remove_folder(const char *folder, const char *run)
{
    if (path_exists(path_join(run, RUN_MIRROR "/area/before").text))
        fprintf(stderr, "warning: some of your files could not be put back; they are under %s\n",
                path_join(run, RUN_MIRROR "/area/before").text);
    else
        file_remove(folder, &(Error){0});
}

bool do_check(const Options *options, Error *error)
{
    int place = place_of_command(options->arguments);
    if (place != PLACE_HOST)
        return node_run(place, true, options, error);
    Path folder;
    if (!folder_make_temporary("stoker-check", &folder, error))
        return false;
    Path run = path_join(folder.text, "check");
    bool ok = hosting_check_script(options->arguments, run.text, options, error) &&
              report(run.text, options, error);
    remove_folder(folder.text, run.text);
    return ok;
}
