#include "ui/actions/command_line.h"

#include "engine/base/number.h"
#include "engine/recipe/settings.h"
#include "ui/actions/advice.h"
#include "ui/actions/spawn.h"
#include "ui/actions/steer.h"

enum { MOST_SHOWN = 24 };

/* The words that could complete the one that is being typed. */
typedef struct Completion {
    const char *typed;
    Label common; /* the start that they share */
    char list[1024];
    size_t count;
} Completion;

static void offer(Completion *completion, const char *word, const char *ending)
{
    Label whole = text_label("%s%s", word, ending);
    if (!text_starts_with(whole.text, completion->typed))
        return;
    if (!completion->count++)
        completion->common = whole;
    size_t same = 0;
    while (whole.text[same] && whole.text[same] == completion->common.text[same])
        same++;
    completion->common.text[same] = '\0';
    if (completion->count <= MOST_SHOWN)
        text_append(completion->list, sizeof completion->list, "%s  ",
                    completion->count < MOST_SHOWN ? word : "...");
}

/* Offers the settings that a live run can change. */
static void offer_settings(Completion *completion)
{
    for (const Setting *setting = settings; setting < settings + setting_count; setting++)
        if (setting->adjustable && setting->type != SETTING_PATH && !setting->members)
            offer(completion, setting->name, "=");
}

/* Offers the words that stand for themselves in a command's usage, such as "best". */
static void offer_keywords(Completion *completion, const CommandSpec *spec)
{
    Label usage = text_label("%s", spec->usage);
    for (char *rest = usage.text, *word; (word = strsep(&rest, "[]| "));)
        if (*word >= 'a' && *word <= 'z')
            offer(completion, word, strchr(spec->usage, ' ') ? " " : "");
}

static Completion complete(const Watched *run, const char *input)
{
    const char *space = strrchr(input, ' ');
    Completion completion = {.typed = space ? space + 1 : input};
    CommandKind typed = command_find(input);
    bool has_best = run->status.best_step && status_keeps_best(&run->status);
    for (CommandKind kind = 0; !space && watched_is_live(run) && kind < COMMAND_KINDS; kind++)
        if (!*status_refusal(&run->status, kind))
            offer(&completion, command_name(kind), " ");
    if (!space) {
        offer(&completion, "why", "");
        if (run->ours && status_traits(&run->status)->has_rows)
            offer(&completion, "rows", " ");
    } else if (typed == COMMAND_SET) {
        offer_settings(&completion);
    } else if (space == strchr(input, ' ')) {
        if (typed < COMMAND_KINDS && (typed != COMMAND_ROLLBACK || has_best))
            offer_keywords(&completion, command_spec(typed));
    } else if (typed == COMMAND_LR) {
        for (size_t i = 0; i < run->status.group_count; i++)
            offer(&completion, run->status.groups[i].name, "");
    }
    return completion;
}

static void enter(App *app, const Dialog *dialog)
{
    char line[DIALOG_INPUT_BYTES];
    TEXT_COPY(line, dialog->input);
    const Watched *run = app_run(app);
    char *text = text_trim(line);
    int64_t step;
    Command command;
    Error error;
    if (!*text || !run)
        return;
    if (text_among(text, "why|rows"))
        advice_handle(app, text_equal(text, "why") ? DO_WHY : DO_ROWS);
    else if (text_starts_with(text, "rows ") && number_parse_integer(text + strlen("rows "), &step))
        spawn_rows(app, run->path, step);
    else if (text_among(text, "status|wait"))
        app_say(app, STYLE_PLAIN, "the run is %s",
                run->ours ? state_name(run->status.state) : "another tool's");
    else if (!command_parse(&command, text, &error))
        app_say(app, STYLE_BAD, "%s", error.message);
    else if (!run->ours)
        app_say(app, STYLE_PLAIN, "another tool's log is read-only");
    else if (command.kind == COMMAND_BATCH && command.count)
        batch_open(app, command.count);
    else
        steer_send(app, text);
}

void command_line_key(App *app, const Key *key)
{
    Dialog *dialog = &app->dialog;
    const Watched *run = app_run(app);
    if (app->accept != enter || !run)
        return;
    Completion completion = complete(run, dialog->input);
    if (key->code == PRESS_TAB && completion.count) {
        text_append(dialog->input, sizeof dialog->input, "%s",
                    completion.common.text + strlen(completion.typed));
        completion = complete(run, dialog->input);
    }
    TEXT_COPY(dialog->text, completion.list);
    CommandKind kind = command_find(dialog->input);
    if (kind == COMMAND_KINDS || !strchr(dialog->input, ' '))
        return;
    const CommandSpec *spec = command_spec(kind);
    text_format(dialog->text, sizeof dialog->text, "%s takes %s.%s%s", spec->name,
                spec->parse ? spec->takes : "nothing more", completion.count ? "\n" : "",
                completion.list);
}

void command_line_open(App *app)
{
    app_ask(app, "command", "", enter)->typing = true;
    command_line_key(app, &(Key){0});
}
