ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) -DMODULE_FOLDER='"$(pkglibdir)"' \
	$(ENGINE_CFLAGS) $(CBLAS_CFLAGS) $(ZIP_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(OPENMP_CFLAGS) -fno-math-errno -fvisibility=hidden \
	-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wpointer-arith $(QUIET_CFLAGS) $(WERROR)

bin_PROGRAMS = stoker
lib_LTLIBRARIES = libstoker.la
include_HEADERS = engine/stoker.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = stoker.pc
noinst_LTLIBRARIES = libengine.la libui.la libkernels_portable.la
EXTRA_DIST = quickstart pyproject.toml README.md NEWS docs etc engine/run/event.proto engine/formats/onnx.proto \
	engine/formats/tensor_bundle.proto

# The program holds the whole library, and exports its interface to a recipe's shared objects.
stoker_LDADD = $(libstoker_la_OBJECTS) libui.la libengine.la
stoker_LDFLAGS = -export-dynamic
EXTRA_stoker_DEPENDENCIES = $(libstoker_la_OBJECTS)
stoker_SOURCES = \
	src/workplace.c src/workplace.h \
	src/batch_output.c src/batch_output.h \
	src/hosting.c src/hosting.h src/keeper.c src/keeper.h src/launcher.c src/launcher.h \
	src/loading.c src/loading.h src/logout.c src/logout.h src/main.c src/options.c src/options.h \
	src/output.c src/output.h src/plain.c src/plain.h src/recipes.c src/recipes.h src/signals.c \
	src/signals.h src/terminal.c src/terminal.h \
	src/commands/chat.c src/commands/commands.h src/commands/ctl.c src/commands/demo.c \
	src/commands/devices.c src/commands/eval.c src/commands/export.c src/commands/inspect.c \
	src/commands/metrics.c src/commands/predict.c src/commands/resume.c src/commands/rows.c \
	src/commands/run.c src/commands/runs.c src/commands/sweep.c src/commands/train.c \
	src/commands/check.c src/commands/view.c src/commands/why.c \
	src/sweep/footprint.c src/sweep/footprint.h src/sweep/host.c src/sweep/host.h \
	src/sweep/outcome.c src/sweep/plan.c src/sweep/plan.h src/sweep/scheduler.h src/sweep/slots.c \
	src/sweep/slots.h src/sweep/slurm.c src/sweep/trials.c src/sweep/worker.c src/sweep/worker.h \
	src/sweep/files/gather.c src/sweep/files/mirror.c src/sweep/files/mirror.h \
	src/companion.c src/companion.h src/notify/places.c src/notify/places.h src/notify/sending.c \
	src/notify/sending.h src/review/diff.c src/review/page.c src/review/page.h src/review/report.c \
	src/review/show.c \
	src/nodes/node.c src/nodes/node.h src/nodes/place.c src/nodes/place.h src/nodes/record.c \
	src/nodes/record.h \
	src/remote.c src/remote.h \
	src/sweep/files/placing.c src/sweep/files/placing.h

libstoker_la_LIBADD = libengine.la
libstoker_la_LDFLAGS = -version-info 0:0:0 -no-undefined -export-symbols-regex '^stoker_'
libstoker_la_SOURCES = \
	engine/api/callbacks.c engine/api/data.c engine/api/model.c engine/api/run.c \
	engine/api/run.h

libui_la_CPPFLAGS = $(AM_CPPFLAGS) $(CURSES_CFLAGS)
libui_la_LIBADD = $(CURSES_LIBS)
libui_la_SOURCES = \
	ui/app.c ui/app.h ui/keys.c ui/keys.h ui/menu_list.c ui/menu_list.h ui/screen.c ui/screen.h \
	ui/ui.c ui/ui.h ui/view.c ui/view.h ui/watched.c ui/watched.h \
	ui/actions/advice.c ui/actions/advice.h ui/actions/command_line.c ui/actions/command_line.h \
	ui/actions/spawn.c ui/actions/spawn.h ui/actions/steer.c ui/actions/steer.h \
	ui/base/canvas.c ui/base/canvas.h ui/base/glyphs.c ui/base/glyphs.h ui/base/key.h \
	ui/draw/curve.c ui/draw/curve.h ui/draw/frame.c ui/draw/frame.h ui/draw/heading.c \
	ui/draw/heading.h ui/draw/plot.c ui/draw/plot.h \
	ui/views/batch.c ui/views/console.c ui/views/machine.c ui/views/text.c ui/widgets/batch.c \
	ui/widgets/batch.h ui/widgets/image.c ui/widgets/image.h ui/widgets/time_bar.c \
	ui/widgets/time_bar.h \
	ui/views/curves.c ui/views/gradients.c ui/views/layers.c ui/views/list.c ui/views/log.c \
	ui/views/menu.c ui/views/metrics.c ui/views/output.c ui/views/overview.c ui/views/panes.h \
	ui/views/rates.c ui/views/replies.c ui/views/report.c ui/views/rows.c ui/views/samples.c \
	ui/views/scores.c ui/views/settings.c ui/views/sweep.c \
	ui/widgets/band.h ui/widgets/chart.c ui/widgets/chart.h ui/widgets/dialog.c \
	ui/widgets/dialog.h ui/widgets/histogram.c ui/widgets/histogram.h ui/widgets/scatter.c \
	ui/alerts.c ui/alerts.h \
	ui/widgets/scatter.h ui/widgets/sparkline.c ui/widgets/sparkline.h ui/widgets/table.c \
	ui/widgets/table.h

libengine_la_LIBADD = libkernels_portable.la $(ENGINE_LIBS) $(CBLAS_LIBS) -lm
libengine_la_SOURCES = \
	engine/registry.c engine/registry.h \
	engine/backend/backend.c engine/backend/backend.h engine/backend/comparison.c \
	engine/backend/comparison.h engine/backend/gpu.c engine/backend/gpu.h engine/backend/nvml.c \
	engine/backend/op_check.h engine/backend/op_checks.c engine/backend/plain_adapters.h \
	engine/backend/shapes.h \
	engine/backend/cpu/attention.c engine/backend/cpu/cpu.c engine/backend/cpu/cpu.h \
	engine/backend/cpu/flat.c engine/backend/cpu/interaction.c engine/backend/cpu/kernels.h \
	engine/backend/cpu/kernels_private.h engine/backend/cpu/layers.c engine/backend/cpu/matmul.c \
	engine/backend/cpu/matmul_bf16.c engine/backend/cpu/operations.h \
	engine/backend/cuda/module.h \
	engine/base/crc32c.c engine/base/crc32c.h engine/base/dictionary.c engine/base/dictionary.h \
	engine/base/error.c engine/base/error.h engine/base/file.c engine/base/file.h \
	engine/base/file_stream.c engine/base/file_stream.h engine/base/half.h engine/base/histogram.h \
	engine/base/json.c engine/base/json.h engine/base/machine.c engine/base/machine.h \
	engine/base/memory.c engine/base/memory.h engine/base/metrics.c engine/base/metrics.h \
	engine/base/module.c engine/base/module.h engine/base/names.h engine/base/number.c \
	engine/base/number.h engine/base/order.h engine/base/path.c engine/base/path.h \
	engine/base/phase.h engine/base/process.c engine/base/process.h engine/base/random.c \
	engine/base/random.h engine/base/secrets.c engine/base/secrets.h engine/base/staging.c \
	engine/base/staging.h engine/base/text.c engine/base/text.h engine/base/text_file.c \
	engine/base/text_file.h engine/base/tree.c engine/base/tree.h \
	engine/base/version.h engine/base/warnings.c engine/base/warnings.h \
	engine/data/batch.c engine/data/batch.h engine/data/borrowed.c engine/data/borrowed.h \
	engine/data/copies.c engine/data/copies.h engine/data/decoding.c engine/data/decoding.h \
	engine/data/dropped.c engine/data/dropped.h engine/data/hold_out.c engine/data/hold_out.h \
	engine/data/idx.c engine/data/long_tail.c engine/data/long_tail.h engine/data/near_leak.c \
	engine/data/near_leak.h engine/data/parratt.c engine/data/parratt.h engine/data/reflectivity.c \
	engine/data/repeats.c engine/data/repeats.h engine/data/source.c engine/data/source.h \
	engine/data/source_cache.c engine/data/source_cache.h engine/data/split.c engine/data/split.h \
	engine/data/task.c engine/data/task.h \
	engine/data/columns/bins.c engine/data/columns/bins.h engine/data/columns/calendar.c \
	engine/data/columns/calendar.h engine/data/columns/column.c engine/data/columns/column.h \
	engine/data/columns/column_cells.c engine/data/columns/column_cells.h \
	engine/data/columns/column_errors.c engine/data/columns/column_errors.h \
	engine/data/columns/column_json.c engine/data/columns/column_values.c \
	engine/data/columns/parsed_column.c engine/data/columns/parsed_column.h \
	engine/data/columns/statistics.c engine/data/columns/statistics.h \
	engine/data/columns/type_inference.c engine/data/columns/unseen.c engine/data/columns/unseen.h \
	engine/data/fields/encoder.c engine/data/fields/fields.c engine/data/fields/fields.h \
	engine/data/fields/fields_onnx.c engine/data/fields/labels.c engine/data/fields/lines.c \
	engine/data/fields/lines.h engine/data/fields/log.c engine/data/fields/log.h \
	engine/data/fields/pieces.c engine/data/fields/sheet_lines.c engine/data/fields/vocabulary.c \
	engine/data/parallel/pairs.c engine/data/parallel/pairs.h engine/data/parallel/parallel.c \
	engine/data/sheet/decimal_mark.c engine/data/sheet/decimal_mark.h engine/data/sheet/dialect.c \
	engine/data/sheet/empty_rows.c engine/data/sheet/header.c engine/data/sheet/header.h \
	engine/data/sheet/header_rows.c engine/data/sheet/json_rows.c engine/data/sheet/json_rows.h \
	engine/data/sheet/lists.c engine/data/sheet/lists.h engine/data/sheet/records.c \
	engine/data/sheet/records.h engine/data/sheet/running_text.c engine/data/sheet/running_text.h \
	engine/data/sheet/schema.c engine/data/sheet/schema.h engine/data/sheet/sheet.c \
	engine/data/sheet/sheet.h engine/data/sheet/sheet_stream.c engine/data/sheet/sheet_stream.h \
	engine/data/sheet/splitter.c engine/data/sheet/splitter.h engine/data/sheet/stray_quotes.c \
	engine/data/sheet/stray_quotes.h engine/data/sheet/table_file.c engine/data/sheet/table_file.h \
	engine/data/sheet/totals.c engine/data/sheet/totals.h \
	engine/data/sheet/parquet/messages.h engine/data/sheet/parquet/parquet.c \
	engine/data/sheet/parquet/parquet.h engine/data/sheet/parquet/parts.c \
	engine/data/sheet/parquet/parts.h \
	engine/data/sheet/workbook/grid.c engine/data/sheet/workbook/grid.h \
	engine/data/sheet/workbook/strings.c engine/data/sheet/workbook/strings.h \
	engine/data/sheet/workbook/styles.c engine/data/sheet/workbook/styles.h \
	engine/data/sheet/workbook/workbook.c engine/data/sheet/workbook/workbook.h \
	engine/data/sheet/workbook/worksheet.c engine/data/sheet/workbook/worksheet.h \
	engine/data/sheet/workbook/xml.c engine/data/sheet/workbook/xml.h \
	engine/data/table/cell_onnx.c engine/data/table/cell_onnx.h engine/data/table/leaks.c \
	engine/data/table/sheet_source.c engine/data/table/sheet_source.h engine/data/table/table.c \
	engine/data/table/table.h engine/data/table/table_fit.c engine/data/table/table_onnx.c \
	engine/data/table/target.c engine/data/table/target.h engine/data/table/validation_rows.c \
	engine/data/table/validation_rows.h \
	engine/data/values/cell.c engine/data/values/cell.h engine/data/values/century.c \
	engine/data/values/century.h engine/data/values/date.c engine/data/values/date.h \
	engine/data/values/duration.c engine/data/values/duration.h engine/data/values/quantity.c \
	engine/data/values/quantity.h \
	engine/diagnose/curves.c engine/diagnose/curves.h engine/diagnose/data_rules.c \
	engine/diagnose/ending_rules.c engine/diagnose/findings.c engine/diagnose/findings.h \
	engine/diagnose/learning_rules.c engine/diagnose/rate_changes.c engine/diagnose/rate_rules.c \
	engine/diagnose/rules.h engine/diagnose/schedule_rules.c engine/diagnose/symptoms.c \
	engine/diagnose/symptoms.h engine/diagnose/verdict.c \
	engine/distributed/mpi_module.h engine/distributed/ranks.c engine/distributed/ranks.h \
	engine/distributed/watch.c \
	engine/eval/batch_report.c engine/eval/batch_report.h \
	engine/eval/baseline.c engine/eval/baseline.h engine/eval/bleu.c engine/eval/bleu.h \
	engine/eval/evaluator.c engine/eval/evaluator.h engine/eval/importance.c \
	engine/eval/importance.h engine/eval/metric_list.c engine/eval/metric_list.h \
	engine/eval/metric_sums.c engine/eval/metric_sums.h engine/eval/monitor.c \
	engine/eval/monitor.h engine/eval/ranking.c engine/eval/ranking.h engine/eval/report.c \
	engine/eval/report.h engine/eval/row_scores.c engine/eval/row_scores.h engine/eval/samples.c \
	engine/eval/samples.h \
	engine/formats/archive.c engine/formats/archive.h engine/formats/cursor.h \
	engine/formats/gguf.c engine/formats/gguf.h engine/formats/onnx.c engine/formats/onnx.h \
	engine/formats/pickle.c engine/formats/pickle.h engine/formats/run_files.h \
	engine/formats/safetensors.c engine/formats/safetensors.h engine/formats/shards.c \
	engine/formats/shards.h engine/formats/sorted_table.c engine/formats/sorted_table.h \
	engine/formats/state_dict.c engine/formats/state_dict.h engine/formats/weight_file.c \
	engine/formats/weight_file.h engine/formats/weight_formats.h engine/formats/weights_locate.c \
	engine/formats/weights_open.c engine/formats/weights_safetensors.c \
	engine/formats/weights_tensorflow.c engine/formats/weights_torch_legacy.c \
	engine/formats/weights_torch_zip.c \
	engine/hub/http.c engine/hub/http.h engine/hub/hub.c engine/hub/hub.h engine/hub/hub_cache.c \
	engine/hub/hub_cache.h engine/hub/hub_client.c engine/hub/hub_client.h \
	engine/hub/hub_download.c engine/hub/hub_download.h \
	engine/learner/contention.c engine/learner/contention.h engine/learner/data_parallel.c \
	engine/learner/data_parallel.h engine/learner/generation.c engine/learner/generation.h \
	engine/learner/initial_weights.c engine/learner/initial_weights.h engine/learner/learner.c \
	engine/learner/learner.h engine/learner/passes.c engine/learner/plan.c engine/learner/plan.h \
	engine/learner/updater.c engine/learner/updater.h \
	engine/models/base_weights.c engine/models/base_weights.h engine/models/classes.c \
	engine/models/classes.h engine/models/model.c engine/models/model.h engine/models/stack.c \
	engine/models/stack.h \
	engine/models/bert/bert.c engine/models/bert/bert.h engine/models/bert/config.c \
	engine/models/bert/config.h engine/models/bert/corpus_source.c engine/models/bert/declare.c \
	engine/models/bert/documents.c engine/models/bert/documents.h engine/models/bert/export.c \
	engine/models/bert/import.c engine/models/bert/pretrained.c engine/models/bert/pretrained.h \
	engine/models/bert/text_source.c \
	engine/models/clicks/clicks.c \
	engine/models/decoder/chat_encoder.c engine/models/decoder/chat_encoder.h \
	engine/models/decoder/chat_examples.c engine/models/decoder/chat_examples.h \
	engine/models/decoder/chat_source.c engine/models/decoder/config.c \
	engine/models/decoder/config.h engine/models/decoder/conversations.c \
	engine/models/decoder/conversations.h engine/models/decoder/declare.c \
	engine/models/decoder/decoder.c engine/models/decoder/decoder.h engine/models/decoder/export.c \
	engine/models/decoder/export_gguf.c engine/models/decoder/forward.c \
	engine/models/decoder/generate.c engine/models/decoder/import.c \
	engine/models/decoder/language.h engine/models/decoder/language_data.c \
	engine/models/decoder/language_data.h engine/models/decoder/layout.c \
	engine/models/decoder/lengths.c engine/models/decoder/loss_mask.c \
	engine/models/decoder/messages.c engine/models/decoder/messages.h \
	engine/models/decoder/new_tokenizer.c engine/models/decoder/prose_source.c \
	engine/models/mlp/mlp.c engine/models/mlp/mlp.h engine/models/mlp/tabular.c \
	engine/models/seq2seq/declare.c engine/models/seq2seq/decoder.c engine/models/seq2seq/search.c \
	engine/models/seq2seq/seq2seq.c engine/models/seq2seq/seq2seq.h \
	engine/nn/elementwise.c engine/nn/embedding.c engine/nn/interaction.c engine/nn/interaction.h \
	engine/nn/adapted.c engine/nn/adapted.h \
	engine/nn/layers.h engine/nn/linear.c engine/nn/linear_matmul.c engine/nn/linear_matmul.h \
	engine/nn/lora.c engine/nn/lora.h engine/nn/loss.c engine/nn/norm.c engine/nn/onnx_layers.c \
	engine/nn/onnx_layers.h engine/nn/parameters.c engine/nn/parameters.h engine/nn/penalty.c \
	engine/nn/penalty.h engine/nn/recompute.c engine/nn/recompute.h engine/nn/sync_norm.c \
	engine/nn/sync_norm.h engine/nn/tape.c engine/nn/tape.h engine/nn/tensor.h \
	engine/nn/transformer.c engine/nn/transformer.h engine/nn/weights.c engine/nn/weights.h \
	engine/optim/groups.c engine/optim/groups.h engine/optim/optimizer.c engine/optim/optimizer.h \
	engine/optim/rows.c engine/optim/rows.h engine/optim/rules.c engine/optim/rules.h \
	engine/optim/sam.c engine/optim/schedule.c engine/optim/schedule.h engine/optim/sharding.c \
	engine/optim/sharding.h \
	engine/predict/export.c engine/predict/export_onnx.c engine/predict/predictor.c \
	engine/predict/predictor.h engine/predict/suspect_cells.c engine/predict/suspects.c \
	engine/predict/suspects.h \
	engine/recipe/finish.c engine/recipe/kind.c engine/recipe/kind.h engine/recipe/migration.c \
	engine/recipe/migration.h engine/recipe/recipe.c engine/recipe/recipe.h engine/recipe/record.c \
	engine/recipe/record.h engine/recipe/settings.c engine/recipe/settings.h \
	engine/recipe/syntax.c engine/recipe/syntax.h engine/recipe/value.c engine/recipe/value.h \
	engine/run/batches.c engine/run/batches.h engine/run/time_shares.c engine/run/time_shares.h \
	engine/run/contents.c engine/run/contents.h engine/run/data_findings.c \
	engine/run/data_findings.h engine/run/directory.c engine/run/directory.h engine/run/events.c \
	engine/run/events.h engine/run/finding.c engine/run/finding.h engine/run/marks.h \
	engine/run/migration.c engine/run/migration.h engine/run/spark.c engine/run/spark.h \
	engine/run/status.c engine/run/status.h engine/run/trust.c engine/run/trust.h \
	engine/run/control/abilities.c engine/run/control/abilities.h engine/run/control/command.c \
	engine/run/control/command.h engine/run/control/control.c engine/run/control/control.h \
	engine/run/control/queue.c engine/run/control/queue.h engine/run/control/rates.c \
	engine/run/control/rates.h engine/run/control/timeline.c engine/run/control/timeline.h \
	engine/run/control/traits.c engine/run/control/traits.h \
	engine/run/host/alarms.c engine/run/host/alarms.h engine/run/host/folder.c \
	engine/run/host/folder.h engine/run/host/host.c engine/run/host/host.h engine/run/host/job.c \
	engine/run/host/job.h engine/run/host/live_run.c engine/run/host/live_run.h \
	engine/run/host/nonfinite.c engine/run/host/nonfinite.h engine/run/host/notes.c \
	engine/run/host/notes.h engine/run/host/obey.c engine/run/host/obey.h \
	engine/run/host/rate_trials.c engine/run/host/rate_trials.h \
	engine/run/host/restart.c engine/run/host/restart.h engine/run/host/telling.c \
	engine/run/host/telling.h engine/run/host/turn.c engine/run/host/turn.h \
	engine/run/list/catalog.c engine/run/list/catalog.h engine/run/list/dependents.c \
	engine/run/list/dependents.h engine/run/list/ledger.c engine/run/list/ledger.h \
	engine/run/list/recipe_lines.c engine/run/list/recipe_lines.h engine/run/list/removal.c \
	engine/run/list/removal.h engine/run/list/run_list.c engine/run/list/run_list.h \
	engine/run/list/run_settings.c engine/run/list/tags.c engine/run/list/tags.h \
	engine/run/read/event_reader.c engine/run/read/event_reader.h engine/run/read/history.c \
	engine/run/read/history.h engine/run/read/hyperparameters.c engine/run/read/hyperparameters.h \
	engine/run/read/log_folders.c engine/run/read/log_folders.h engine/run/read/snapshot.c \
	engine/run/read/snapshot.h engine/run/read/spike_rows.c engine/run/read/spike_rows.h \
	engine/run/read/stored_findings.c engine/run/read/stored_findings.h \
	engine/run/read/text_logs.c engine/run/read/text_logs.h engine/run/read/transcript.c \
	engine/run/read/transcript.h \
	engine/script/job.c engine/script/job.h engine/script/publish.c engine/script/relay.h \
	engine/script/script.h \
	engine/script/link/agents.c engine/script/link/agents.h engine/script/link/barrier.c \
	engine/script/link/barrier.h engine/script/link/messages.c engine/script/link/messages.h \
	engine/script/link/requests.c engine/script/link/requests.h \
	engine/script/printed/headings.c engine/script/printed/headings.h engine/script/printed/line.c \
	engine/script/printed/line.h engine/script/printed/names.c engine/script/printed/pairs.c \
	engine/script/printed/points.c engine/script/printed/printed.c engine/script/printed/printed.h \
	engine/script/printed/steps.c engine/script/printed/steps.h engine/script/printed/table.c \
	engine/script/printed/table.h engine/script/printed/tokens.c engine/script/printed/tokens.h \
	engine/script/printed/words.c engine/script/printed/words.h \
	engine/script/process/child.c engine/script/process/child.h engine/script/process/failure.c \
	engine/script/process/failure.h engine/script/process/invocation.c \
	engine/script/process/invocation.h engine/script/process/process_tree.c \
	engine/script/process/process_tree.h engine/script/process/traceback.c \
	engine/script/process/traceback.h \
	engine/script/record/checks.c engine/script/record/checks.h \
	engine/script/record/curves.c engine/script/record/curves.h engine/script/record/diagnosis.c \
	engine/script/record/diagnosis.h engine/script/record/forecast.c \
	engine/script/record/forecast.h engine/script/record/recorder.c \
	engine/script/record/recorder.h engine/script/record/score.c engine/script/record/score.h \
	engine/script/rerun/changes.c engine/script/rerun/changes.h \
	engine/script/rerun/launch.c engine/script/rerun/launch.h \
	engine/script/rerun/origin.c engine/script/rerun/origin.h \
	engine/script/rerun/proof.c engine/script/rerun/proof.h \
	engine/script/rerun/rate_trials.c engine/script/rerun/rate_trials.h \
	engine/script/rerun/rerun.c engine/script/rerun/rerun.h \
	engine/script/rerun/slurm.c engine/script/rerun/slurm.h \
	engine/script/rerun/undo.c engine/script/rerun/undo.h \
	engine/script/state/export.c engine/script/state/export.h \
	engine/script/state/checkpoints.c engine/script/state/checkpoints.h \
	engine/script/state/manifest.c engine/script/state/manifest.h engine/script/state/retention.c \
	engine/script/state/retention.h engine/script/state/rollback.c engine/script/state/rollback.h \
	engine/script/steer/inside.c engine/script/steer/inside.h engine/script/watch/frames.c \
	engine/script/watch/frames.h engine/script/watch/gauges.c engine/script/watch/gauges.h \
	engine/script/watch/growth.c engine/script/watch/growth.h engine/script/watch/out_of_memory.c \
	engine/script/watch/out_of_memory.h engine/script/watch/profile.c engine/script/watch/profile.h \
	engine/script/watch/signals.c engine/script/watch/signals.h engine/script/watch/stacks.c \
	engine/script/watch/stacks.h engine/script/watch/stuck.c engine/script/watch/stuck.h \
	engine/script/watch/timing.c engine/script/watch/timing.h engine/script/watch/waiting.c \
	engine/script/watch/waiting.h engine/script/watch/watch.c engine/script/watch/watch.h \
	engine/script/steer/abilities.c engine/script/steer/abilities.h \
	engine/script/steer/divergence.c engine/script/steer/divergence.h \
	engine/script/steer/steering.c engine/script/steer/steering.h engine/script/steer/stopping.c \
	engine/script/steer/stopping.h \
	engine/sweep/halving.c engine/sweep/halving.h engine/sweep/ranking.c \
	engine/sweep/script_scores.c engine/sweep/script_scores.h engine/sweep/space.c \
	engine/sweep/space.h engine/sweep/sweep.c engine/sweep/sweep.h \
	engine/template/builtins.c engine/template/builtins.h engine/template/context.c \
	engine/template/filters.c engine/template/interpreter.c engine/template/interpreter.h \
	engine/template/lexer.c engine/template/methods.c engine/template/operators.c \
	engine/template/parse_expression.c engine/template/parse_statement.c engine/template/print.c \
	engine/template/print.h engine/template/syntax.h engine/template/template.c \
	engine/template/template.h engine/template/traced_string.c engine/template/value.c \
	engine/template/value.h \
	engine/tokenize/pipeline.h engine/tokenize/sentencepiece.h engine/tokenize/tokenizer.c \
	engine/tokenize/tokenizer.h \
	engine/tokenize/pipeline/added_tokens.c engine/tokenize/pipeline/aligned_text.c \
	engine/tokenize/pipeline/aligned_text.h engine/tokenize/pipeline/encode.c \
	engine/tokenize/pipeline/pattern.c engine/tokenize/pipeline/pattern.h \
	engine/tokenize/pipeline/pipeline.c engine/tokenize/pipeline/stages.h \
	engine/tokenize/pipeline/trie.c engine/tokenize/pipeline/trie.h \
	engine/tokenize/pipeline/vocabulary.c engine/tokenize/pipeline/vocabulary.h \
	engine/tokenize/pipeline/files/added_list.c engine/tokenize/pipeline/files/bert_export.c \
	engine/tokenize/pipeline/files/bert_load.c engine/tokenize/pipeline/files/classes.c \
	engine/tokenize/pipeline/files/files.h engine/tokenize/pipeline/files/folder.c \
	engine/tokenize/pipeline/files/gguf.c engine/tokenize/pipeline/files/stored.c \
	engine/tokenize/pipeline/steps/bert_characters.inc \
	engine/tokenize/pipeline/steps/bert_normalizer.c engine/tokenize/pipeline/steps/bpe.c \
	engine/tokenize/pipeline/steps/decoders.c engine/tokenize/pipeline/steps/models.c \
	engine/tokenize/pipeline/steps/normalizers.c engine/tokenize/pipeline/steps/post_processors.c \
	engine/tokenize/pipeline/steps/pre_tokenizers.c engine/tokenize/pipeline/steps/precompiled.c \
	engine/tokenize/pipeline/steps/unicode_forms.c \
	engine/tokenize/pipeline/steps/unicode_forms.inc engine/tokenize/pipeline/steps/unigram.c \
	engine/tokenize/pipeline/steps/wordpiece.c \
	engine/train/callback.c engine/train/callback.h engine/train/publish.c engine/train/saving.c \
	engine/train/trainer.c engine/train/trainer.h engine/train/update.c engine/train/validation.c \
	engine/train/validator.c engine/train/validator.h \
	engine/train/callbacks/alarms.c engine/train/callbacks/autosave.c \
	engine/train/callbacks/best.c engine/train/callbacks/built_in.c \
	engine/train/callbacks/built_in.h engine/train/callbacks/hooks.c \
	engine/train/callbacks/timing.c \
	engine/train/callbacks/loggers.c engine/train/callbacks/pace.c \
	engine/train/callbacks/plateau.c \
	engine/train/job/job.c engine/train/job/job.h engine/train/job/launch.c \
	engine/train/job/launch.h engine/train/job/loop.c engine/train/job/loop.h \
	engine/train/job/other_data.c engine/train/job/other_data.h engine/train/job/piped_data.c \
	engine/train/job/piped_data.h \
	engine/train/ranks/follower.c engine/train/ranks/follower.h engine/train/ranks/leader.c \
	engine/train/ranks/leader.h engine/train/ranks/messages.c engine/train/ranks/messages.h \
	engine/train/state/checkpoint.c engine/train/state/checkpoint.h engine/train/state/journal.c \
	engine/train/state/journal.h engine/train/state/progress.c engine/train/state/progress.h \
	engine/train/state/saver.c engine/train/state/saver.h engine/train/state/spikes.c \
	engine/train/state/spikes.h engine/train/state/training_state.c \
	engine/train/state/training_state.h \
	engine/train/steer/changes.c engine/train/steer/changes.h engine/train/steer/divergence.c \
	engine/train/steer/divergence.h engine/train/steer/full_disk.c engine/train/steer/full_disk.h \
	engine/train/steer/overrides.c engine/train/steer/overrides.h engine/train/steer/rate_trials.c \
	engine/train/steer/rescue.c engine/train/steer/rescue.h engine/train/steer/rollback.c \
	engine/diagnose/news.c engine/diagnose/news.h engine/run/provenance.c engine/run/provenance.h \
	engine/run/list/user_notes.c engine/run/list/user_notes.h engine/script/record/ingredients.c \
	engine/script/record/ingredients.h \
	engine/train/state/best_weights.c engine/train/state/best_weights.h \
	engine/backend/pip_library.c engine/backend/pip_library.h \
	engine/train/steer/steering.c engine/train/steer/steering.h

BUILT_SOURCES = engine/run/event.pb-c.c engine/run/event.pb-c.h \
	engine/formats/onnx.pb-c.c engine/formats/onnx.pb-c.h \
	engine/formats/tensor_bundle.pb-c.c engine/formats/tensor_bundle.pb-c.h
CLEANFILES = $(BUILT_SOURCES)
nodist_libengine_la_SOURCES = $(BUILT_SOURCES)
engine/run/event.pb-c.c: engine/run/event.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=. $(srcdir)/engine/run/event.proto
engine/run/event.pb-c.h: engine/run/event.pb-c.c
engine/formats/onnx.pb-c.c: engine/formats/onnx.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=. $(srcdir)/engine/formats/onnx.proto
engine/formats/onnx.pb-c.h: engine/formats/onnx.pb-c.c
engine/formats/tensor_bundle.pb-c.c: engine/formats/tensor_bundle.proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=. $(srcdir)/engine/formats/tensor_bundle.proto
engine/formats/tensor_bundle.pb-c.h: engine/formats/tensor_bundle.pb-c.c

# The kernels are compiled once for each instruction set. The program chooses a set at run time.
kernel_sources = \
	engine/backend/cpu/kernels_dots.c engine/backend/cpu/kernels_vectors.h \
	engine/backend/cpu/kernels_attention.c engine/backend/cpu/kernels_histogram.c \
	engine/backend/cpu/kernels_interaction.c engine/backend/cpu/kernels_lookup.c \
	engine/backend/cpu/kernels_loss.c engine/backend/cpu/kernels_norm.c \
	engine/backend/cpu/kernels_dtypes.c engine/backend/cpu/kernels_matmul.c \
	engine/backend/cpu/kernels_pointwise.c engine/backend/cpu/kernels_table.c \
	engine/backend/cpu/kernels_update.c
kernel_flags = $(AM_CFLAGS) -ftree-vectorize $(VECTOR_CFLAGS) -ffp-contract=fast -fno-trapping-math
libkernels_portable_la_SOURCES = $(kernel_sources)
libkernels_portable_la_CFLAGS = $(kernel_flags) -DKERNEL_SET=portable
if X86_64
noinst_LTLIBRARIES += libkernels_avx2.la libkernels_avx512.la
libengine_la_LIBADD += libkernels_avx2.la libkernels_avx512.la
libkernels_avx2_la_SOURCES = $(kernel_sources)
libkernels_avx2_la_CFLAGS = $(kernel_flags) -DKERNEL_SET=avx2 -mavx2 -mfma -mf16c
libkernels_avx512_la_SOURCES = $(kernel_sources)
libkernels_avx512_la_CFLAGS = $(kernel_flags) -DKERNEL_SET=avx512 -mfma \
	-mavx512f -mavx512dq -mavx512vl -mavx512bw -mprefer-vector-width=512
endif

# These modules are loaded on demand, so that the program does not depend on their libraries.
moduledir = $(pkglibdir)
module_DATA =
module_flags = -shared -fPIC -fvisibility=hidden -Wall -Wextra $(WERROR) -include config.h -I$(srcdir)
EXTRA_DIST += engine/tokenize/sentencepiece.cc
CLEANFILES += stoker-sentencepiece.so
if SENTENCEPIECE
module_DATA += stoker-sentencepiece.so
endif
stoker-sentencepiece.so: engine/tokenize/sentencepiece.cc engine/tokenize/sentencepiece.h config.h
	$(AM_V_GEN)$(CXX) -std=c++17 $(CXXFLAGS) $(module_flags) $(SENTENCEPIECE_CFLAGS) \
		$(srcdir)/engine/tokenize/sentencepiece.cc $(LDFLAGS) $(SENTENCEPIECE_LIBS) -lsentencepiece_train -o $@

EXTRA_DIST += engine/distributed/mpi_module.c
CLEANFILES += stoker-mpi.so
if MPI
module_DATA += stoker-mpi.so
endif
stoker-mpi.so: engine/distributed/mpi_module.c engine/distributed/mpi_module.h config.h
	$(AM_V_GEN)$(CC) -std=c11 -D_GNU_SOURCE $(CFLAGS) $(module_flags) $(MPI_CFLAGS) \
		$(srcdir)/engine/distributed/mpi_module.c $(LDFLAGS) $(MPI_LIBS) -o $@

# The GPU module holds CUDA's runtime, and finds the driver and cuBLAS when it is loaded. A register
# spill is a warning.
cuda_sources = \
	engine/backend/cuda/adapter_tiles.cuh engine/backend/cuda/adapters.cuh \
	engine/backend/cuda/attention_fragments.cuh \
	engine/backend/cuda/all_reduce.cuh engine/backend/cuda/attention.cuh \
	engine/backend/cuda/attention_backward.cuh engine/backend/cuda/attention_forward.cuh \
	engine/backend/cuda/attention_plain.cuh engine/backend/cuda/fragments.cuh \
	engine/backend/cuda/attention_tiles.cuh engine/backend/cuda/batch_norm.cuh \
	engine/backend/cuda/device.cuh engine/backend/cuda/dropout.cuh \
	engine/backend/cuda/flat.cuh engine/backend/cuda/interaction.cuh \
	engine/backend/cuda/layer_norm.cuh engine/backend/cuda/lookup.cuh \
	engine/backend/cuda/loss.cuh engine/backend/cuda/matmul.cuh \
	engine/backend/cuda/memory.cuh engine/backend/cuda/module.cu \
	engine/backend/cuda/packs.cuh engine/backend/cuda/pointwise.cuh \
	engine/backend/cuda/queue.cuh engine/backend/cuda/reduce.cuh
cuda_headers = engine/backend/plain_adapters.h \
	engine/backend/backend.h engine/backend/shapes.h engine/backend/cuda/module.h \
	engine/base/half.h engine/base/histogram.h engine/base/module.h engine/base/path.h engine/base/random.h config.h
EXTRA_DIST += $(cuda_sources)
CLEANFILES += stoker-cuda.so
if CUDA
module_DATA += stoker-cuda.so
endif
stoker-cuda.so: $(cuda_sources) $(cuda_headers)
	$(AM_V_GEN)$(NVCC) -std=c++17 -O3 -ftz=true -shared -cudart=static -Xfatbin=-compress-all --threads 0 $(CUDA_TARGETS) $(NVCC_WERROR) \
		-Xptxas=-warn-spills,-warn-lmem-usage -Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra \
		-Xlinker=--exclude-libs=ALL -include config.h -I. -I$(srcdir) \
		$(srcdir)/engine/backend/cuda/module.cu -ldl -o $@

# `stoker run` needs the relay, which is the script's parent process, and the agent. The program looks
# for both beside itself, so the build folder gets a copy of the agent.
module_PROGRAMS = script-relay
script_relay_SOURCES = \
	engine/script/relay/foreground.c engine/script/relay/hosts.c engine/script/relay/main.c \
	engine/script/relay/output.c engine/script/relay/parts.h
script_relay_LDADD =
script_relay_CFLAGS = $(AM_CFLAGS) -fno-openmp
agent_files = \
	agent/sitecustomize.py agent/stoker_agent/__init__.py agent/stoker_agent/mirror.py \
	agent/stoker_agent/checks/__init__.py agent/stoker_agent/checks/baseline.py \
	agent/stoker_agent/checks/gradients.py agent/stoker_agent/checks/inputs.py \
	agent/stoker_agent/checks/language.py agent/stoker_agent/checks/losses.py \
	agent/stoker_agent/checks/memory.py agent/stoker_agent/checks/mixing.py agent/stoker_agent/checks/modes.py \
	agent/stoker_agent/checks/order.py agent/stoker_agent/checks/precision.py \
	agent/stoker_agent/checks/replicas.py agent/stoker_agent/checks/schedule.py \
	agent/stoker_agent/checks/shortcut.py agent/stoker_agent/checks/state_dicts.py \
	agent/stoker_agent/checks/weights.py agent/stoker_agent/checks/seen/__init__.py \
	agent/stoker_agent/checks/seen/calls.py \
	agent/stoker_agent/checks/seen/graphs.py \
	agent/stoker_agent/checks/seen/made.py agent/stoker_agent/checks/seen/probes.py \
	agent/stoker_agent/checks/seen/tokens.py agent/stoker_agent/checks/seen/validations.py \
	agent/stoker_agent/distributed/__init__.py agent/stoker_agent/distributed/exchange.py \
	agent/stoker_agent/distributed/joining.py agent/stoker_agent/distributed/shard_files.py \
	agent/stoker_agent/distributed/shards.py agent/stoker_agent/distributed/tunnel.py \
	agent/stoker_agent/measure/device_guard.py agent/stoker_agent/measure/shard_layers.py \
	agent/stoker_agent/pytorch/cuda_graphs.py \
	agent/stoker_agent/lines.py agent/stoker_agent/core/signals.py \
	agent/stoker_agent/inside/__init__.py agent/stoker_agent/inside/batch.py \
	agent/stoker_agent/inside/growth.py agent/stoker_agent/inside/memory.py \
	agent/stoker_agent/inside/origin.py agent/stoker_agent/inside/passes.py \
	agent/stoker_agent/inside/pictures.py agent/stoker_agent/inside/prompt.py \
	agent/stoker_agent/inside/words.py agent/stoker_agent/timing/__init__.py \
	agent/stoker_agent/timing/clock.py agent/stoker_agent/timing/gaps.py \
	agent/stoker_agent/timing/phases.py agent/stoker_agent/timing/profile.py \
	agent/stoker_agent/timing/sampler.py agent/stoker_agent/provenance/__init__.py \
	agent/stoker_agent/provenance/arguments.py \
	agent/stoker_agent/core/__init__.py agent/stoker_agent/core/agent.py agent/stoker_agent/core/barrier.py \
	agent/stoker_agent/core/commands.py agent/stoker_agent/core/events.py agent/stoker_agent/core/fetch.py \
	agent/stoker_agent/core/link.py agent/stoker_agent/core/loop.py agent/stoker_agent/core/patching.py \
	agent/stoker_agent/core/subscribers.py agent/stoker_agent/core/tracebacks.py \
	agent/stoker_agent/core/writes.py agent/stoker_agent/loops/__init__.py \
	agent/stoker_agent/loops/frameworks.py agent/stoker_agent/loops/hf_trainer.py \
	agent/stoker_agent/loops/lightning_trainer.py agent/stoker_agent/loops/loggers.py \
	agent/stoker_agent/measure/__init__.py agent/stoker_agent/measure/gradients.py \
	agent/stoker_agent/measure/layers.py agent/stoker_agent/measure/losses.py \
	agent/stoker_agent/measure/nonfinite.py agent/stoker_agent/measure/norms.py \
	agent/stoker_agent/pytorch/__init__.py agent/stoker_agent/pytorch/by_hand.py \
	agent/stoker_agent/pytorch/graph.py agent/stoker_agent/pytorch/groups.py agent/stoker_agent/pytorch/hooks.py \
	agent/stoker_agent/pytorch/names.py agent/stoker_agent/pytorch/stepping.py \
	agent/stoker_agent/pytorch/updates.py agent/stoker_agent/resume/__init__.py \
	agent/stoker_agent/resume/keeper.py agent/stoker_agent/resume/progress.py agent/stoker_agent/resume/proof.py \
	agent/stoker_agent/resume/run_up.py agent/stoker_agent/resume/seeds.py \
	agent/stoker_agent/resume/termination.py agent/stoker_agent/resume/files/__init__.py \
	agent/stoker_agent/resume/files/journal.py agent/stoker_agent/resume/files/logs.py \
	agent/stoker_agent/resume/files/outputs.py agent/stoker_agent/resume/files/undo.py \
	agent/stoker_agent/resume/place/__init__.py agent/stoker_agent/resume/place/frames.py \
	agent/stoker_agent/resume/place/rewriting.py agent/stoker_agent/resume/place/source.py \
	agent/stoker_agent/resume/place/value_stack.py agent/stoker_agent/resume/state/__init__.py \
	agent/stoker_agent/resume/state/arrays.py agent/stoker_agent/resume/state/baseline.py \
	agent/stoker_agent/resume/state/bookmark.py agent/stoker_agent/resume/state/codec.py \
	agent/stoker_agent/resume/state/generators.py agent/stoker_agent/resume/state/holders.py \
	agent/stoker_agent/resume/state/iterators.py agent/stoker_agent/resume/state/loaders.py \
	agent/stoker_agent/resume/state/matching.py agent/stoker_agent/resume/state/packing.py \
	agent/stoker_agent/resume/state/restore.py agent/stoker_agent/resume/state/settings.py \
	agent/stoker_agent/resume/state/snapshot.py agent/stoker_agent/resume/state/walk.py \
	agent/stoker_agent/state/__init__.py agent/stoker_agent/state/buffers.py \
	agent/stoker_agent/state/checkpoints.py agent/stoker_agent/state/copies.py \
	agent/stoker_agent/state/saving.py agent/stoker_agent/state/validations.py
nobase_module_DATA = $(agent_files)
EXTRA_DIST += $(agent_files:%=engine/script/%)
CLEANFILES += $(agent_files)
$(agent_files): agent/%: engine/script/agent/%
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp -f $< $@

# The Parquet reader loads DuckDB by name, so building it needs nothing of DuckDB's.
module_PROGRAMS += parquet-reader
parquet_reader_SOURCES = \
	engine/data/sheet/parquet/duckdb.c engine/data/sheet/parquet/duckdb.h engine/data/sheet/parquet/reader_main.c \
	engine/data/sheet/parquet/limits.c engine/data/sheet/parquet/limits.h engine/data/sheet/parquet/selection.c \
	engine/data/sheet/parquet/selection.h
parquet_reader_LDADD = libengine.la
parquet_reader_LDFLAGS = -Wl,--as-needed
# The same reader as a library, which a Python process calls once it has loaded pip's DuckDB.
module_DATA += parquet-reader.so parquet_reader.py
EXTRA_DIST += engine/data/sheet/parquet/parquet_reader.py
CLEANFILES += parquet-reader.so parquet_reader.py
parquet-reader.so: $(parquet_reader_SOURCES) libengine.la
	$(AM_V_GEN)$(CC) -std=c11 -D_GNU_SOURCE $(CPPFLAGS) $(CFLAGS) $(module_flags) $(ENGINE_CFLAGS) $(filter %.c,$^) \
		.libs/libengine.a $(LDFLAGS) -Wl,--as-needed $(ENGINE_LIBS) $(OPENMP_CFLAGS) -lm -pthread -o $@
parquet_reader.py: engine/data/sheet/parquet/parquet_reader.py
	$(AM_V_GEN)cp -f $< $@

report_files = report.html report.js
module_DATA += $(report_files)
EXTRA_DIST += $(report_files:%=src/review/%)
CLEANFILES += $(report_files)
$(report_files): %: src/review/%
	$(AM_V_GEN)cp -f $< $@
if DYGRAPHS
module_DATA += dygraph.min.js
CLEANFILES += dygraph.min.js
dygraph.min.js: $(DYGRAPHS)/dygraph.min.js
	$(AM_V_GEN)cp -f $< $@
endif

# Installs what the program needs, without libstoker.
.PHONY: install-program
install-program: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) lib_LTLIBRARIES= install-binPROGRAMS install-modulePROGRAMS install-moduleDATA \
		install-nobase_moduleDATA install-man install-dist_completionDATA install-dist_zshcompletionDATA \
		install-dist_pkgdataDATA

# The wheel and the bundle hold the same files, and are built together with a toolchain of their own.
.PHONY: wheel bundle check-wheel
wheel bundle:
	$(AM_V_GEN)$(srcdir)/etc/packaging/portable.sh
check-wheel: all wheel
	STOKER_TESTS=all STOKER_BUILD='$(abs_builddir)' $(srcdir)/t/support/prove.sh t/project/wheel.t

zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = etc/_stoker
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = etc/stoker.bash

dist_man_MANS = man/stoker.1 man/stoker.cfg.5 man/libstoker.3
dist_pkgdata_DATA = etc/clicks.cfg etc/fashion.cfg etc/instructions.cfg etc/mrpc.cfg \
	etc/pretrain.cfg etc/shakespeare.cfg etc/sst2.cfg \
	etc/table.cfg etc/translate.cfg etc/multi30k.cfg etc/example.c etc/stop_below.c etc/train.slurm etc/tutorial.py

include t/tests.am
