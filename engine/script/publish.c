/* Recording a script's run, and bringing its status up to date. */
#include "engine/script/script.h"

void script_start_recording(Script *script)
{
    const Recipe *recipe = &script->invocation.recipe;
    ScriptSteering *steering = &script->steering;
    Recorder *recorder = &script->recorder;
    int64_t step = script->run->status.step;
    recorder_free(recorder);
    *recorder = recorder_start(script->run);
    recorder->score.wanted = text_label("%s", recipe->eval.monitor);
    recorder->score.direction =
        text_equal(recipe->eval.mode, "max") - text_equal(recipe->eval.mode, "min");
    if (recipe->train.max_steps)
        forecast_offer(&recorder->forecast, HINT_SETTING, recipe->train.max_steps, 0);
    steering->timeline_done = 0;
    while (step && steering->timeline_done < steering->timeline.count &&
           steering->timeline.items[steering->timeline_done].at <= step)
        steering->timeline_done++;
}

/* Shows the score of weights that still exist: those that the script's framework keeps, or else
 * Stoker's best checkpoint. If there are none, as for a program with no agent, it shows the best
 * score that was seen. */
static void show_score(Script *script)
{
    RunStatus *status = &script->run->status;
    const Score *score = &script->recorder.score;
    const json_t *saved = script->training.keeps_best ? NULL : manifest_best(script);
    status->best_step = saved ? recorder_count_at(saved, "step") : score->best_step;
    status->best_headline = saved              ? json_number_at(saved, "score")
                            : score->best_step ? score->best
                                               : NAN;
}

void script_publish(Script *script)
{
    RunStatus *status = &script->run->status;
    status->elapsed_seconds += live_run_tick(script->run);
    recorder_show(&script->recorder);
    if (!script->recorder.is_muted)
        show_score(script);
    status->script.output_read = (int64_t)child_lines_read(&script->child);
    status->script.wants_input = script->has_terminal && !script->child.ended &&
                                 !script->run->paused && child_is_prompting(&script->child);
    obey_update_refusals(script->run);
    live_run_publish(script->run);
}
