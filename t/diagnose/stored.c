/* Stored findings: their order among the others, what they explain away, and when they lapse. */
#include "engine/diagnose/findings.h"
#include "engine/run/host/telling.h"
#include "t/support/test.h"

static LiveRun run;
static History history;
static Findings findings;

static void start(RunState state)
{
    notes_free(&run.notes);
    buffer_free(&run.records);
    SUCCEEDS(file_remove("run", &error) && folder_make("run", &error));
    run = (LiveRun){.path = {"run"}, .status = status_fresh("run")};
    run.status.state = state;
    TEXT_COPY(run.status.script.command, "python train.py");
}

/* A loss that goes from 2 to `last` in 300 steps. */
static void add_losses(double last)
{
    for (int64_t step = 1; step <= 300; step++) {
        double loss = 2 + (last - 2) * (double)step / 300;
        const Scalar losses[] = {{"train/loss", loss}, {"valid/loss", loss}};
        events_scalars(&run.records, step, losses, step % 25 ? 1 : 2);
    }
}

/* `more` is JSON with further members of the agent's message. */
static void send(int64_t step, const char *id, const char *more)
{
    json_t *message = json_loads(more, 0, NULL);
    json_object_update_new(message, json_pack("{ss ss}", "id", id, "summary", "It is wrong."));
    Finding finding;
    assert_true(finding_from_agent(&finding, message));
    live_run_add_finding(&run, step, &finding);
    json_decref(message);
}

/* The findings' ids, with a space after each. */
static Path judge(void)
{
    SUCCEEDS(file_replace("run/events.out.tfevents.1", run.records.data, run.records.length,
                          FILE_ATOMIC, &error));
    history_free(&history);
    history.reader.folder = run.path;
    while (history_poll(&history))
        continue;
    findings_make(&findings, "run", &history, &run.status);
    Path ids = {""};
    for (size_t i = 0; i < findings.list.count; i++)
        text_append(ids.text, sizeof ids.text, "%s ", findings.list.items[i].id);
    return ids;
}

#define SAYS(ids) assert_string_equal(judge().text, ids)

TEST(a_mistake_explains_away_the_advice_to_train_for_longer)
{
    start(RUN_FINISHED);
    add_losses(0.8);
    SAYS("cut-short ");
    send(300, "graph-retained", "{\"explains\": []}");
    SAYS("graph-retained cut-short ");
    assert_string_equal(findings.list.items[1].remedy.advice, "train for longer");
    send(300, "no-zero-grad", "{}");
    SAYS("graph-retained no-zero-grad ");
}

TEST(a_mistake_comes_after_the_ending_and_before_the_curves)
{
    start(RUN_FAILED);
    add_losses(30);
    send(300, "no-zero-grad", "{\"explains\": [\"failed\"]}");
    SAYS("failed no-zero-grad lr-too-high ");
    assert_string_equal(findings_first_cause(&findings)->id, "no-zero-grad");
    CONTAINS(findings.list.items[2].remedy.advice, "fix the script first (no-zero-grad)");
    send(300, "clip-misplaced", "{\"explains\": [\"lr-too-high\"]}");
    SAYS("failed no-zero-grad clip-misplaced ");
}

TEST(there_is_one_for_each_id_file_and_line_and_no_limit)
{
    start(RUN_RUNNING);
    for (int i = 0; i < 400; i++)
        send(1, text_label("check-%d", i % 100).text,
             text_label("{\"file\": \"a.py\", \"line\": %d, \"step\": %d}", i % 200, i).text);
    judge();
    assert_int_equal(findings.list.count, 200);
    assert_int_equal(findings.list.items[199].step, 199);
}

TEST(a_finding_outlives_a_rollback_but_not_a_resume)
{
    start(RUN_RUNNING);
    send(20, "no-zero-grad", "{}");
    events_start(&run.records, 11);
    SAYS("no-zero-grad ");
    live_run_mark(&run, 10, TAG_NOTE, marks_of(MARK_RESTARTED), "resumed");
    SAYS("");
    send(30, "no-zero-grad", "{}");
    events_start(&run.records, 1);
    SAYS("no-zero-grad ");
}

TEST(a_warning_is_known_by_its_id_and_not_by_its_words)
{
    start(RUN_FINISHED);
    add_losses(30);
    live_run_warn(&run, 300, "loss-spike", "any words");
    live_run_warn(&run, 300, "rows-cut", "loss spike.csv: 3 rows were cut");
    events_text(&run.records, 300, TAG_WARNING, "loss spike: 9, from about 2"); /* as in 0.1.0 */
    SAYS("lr-too-high ");
    assert_string_equal(history.notes[1].text, "loss spike.csv: 3 rows were cut");
    assert_true(findings_explain(&findings, &history.notes[0]));
    assert_false(findings_explain(&findings, &history.notes[1]));
    assert_true(findings_explain(&findings, &history.notes[2]));
}

TEST(an_event_is_known_by_its_marks_and_not_by_its_words)
{
    start(RUN_FINISHED);
    add_losses(30);
    live_run_mark(&run, 300, TAG_NOTE, json_object(), "the script trains again");
    SAYS("lr-too-high ");
    live_run_mark(&run, 300, TAG_NOTE, marks_of(MARK_NEW_TRAINING), "any words");
    SAYS("");
}

RUN_TESTS(CASE(a_mistake_explains_away_the_advice_to_train_for_longer),
          CASE(a_mistake_comes_after_the_ending_and_before_the_curves),
          CASE(there_is_one_for_each_id_file_and_line_and_no_limit),
          CASE(a_finding_outlives_a_rollback_but_not_a_resume),
          CASE(a_warning_is_known_by_its_id_and_not_by_its_words),
          CASE(an_event_is_known_by_its_marks_and_not_by_its_words))
