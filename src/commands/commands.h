/* The subcommands. On failure, main prints the error and exits with its kind. */
#ifndef STOKER_COMMANDS_COMMANDS_H
#define STOKER_COMMANDS_COMMANDS_H

#include "src/options.h"

bool do_menu(const Options *options, Error *error);
bool do_demo(const Options *options, Error *error);
bool do_train(const Options *options, Error *error);
bool do_check(const Options *options, Error *error);
bool do_run(const Options *options, Error *error);
bool do_resume(const Options *options, Error *error);
bool do_fork(const Options *options, Error *error);
bool do_replay(const Options *options, Error *error);
bool do_attach(const Options *options, Error *error);
bool do_view(const Options *options, Error *error);
bool do_ctl(const Options *options, Error *error);
/* Lists the commands of `ctl` for its help. If the options name a run, those that it refuses are
 * set apart. */
void describe_ctl(const Options *options);
bool do_why(const Options *options, Error *error);
bool do_rows(const Options *options, Error *error);
bool do_sweep(const Options *options, Error *error);
bool do_show(const Options *options, Error *error);
bool do_diff(const Options *options, Error *error);
bool do_report(const Options *options, Error *error);
bool do_note(const Options *options, Error *error);
bool do_tag(const Options *options, Error *error);
bool do_rm(const Options *options, Error *error);
bool do_runs(const Options *options, Error *error);
bool do_metrics(const Options *options, Error *error);
bool do_inspect(const Options *options, Error *error);
bool do_eval(const Options *options, Error *error);
bool do_predict(const Options *options, Error *error);
bool do_chat(const Options *options, Error *error);
bool do_export(const Options *options, Error *error);
bool do_devices(const Options *options, Error *error);

#endif
