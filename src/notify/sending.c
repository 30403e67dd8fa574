#include "src/notify/sending.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/base/machine.h"
#include "engine/base/process.h"
#include "engine/hub/http.h"
#include "engine/run/directory.h"
#include "src/output.h"

#define PATIENCE_SECONDS 5.0

enum { POLL_MILLISECONDS = 10 };

static json_t *escaped_for_slack(const char *text)
{
    Buffer escaped = {0};
    for (; *text; text++)
        if (strchr("&<>", *text))
            buffer_add(&escaped, *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;");
        else
            buffer_append(&escaped, text, 1);
    json_t *value = json_from_text(escaped.data ? escaped.data : "");
    buffer_free(&escaped);
    return value;
}

static json_t *escaped_for_discord(const char *text)
{
    char escaped[2000] = ""; /* Discord's limit */
    for (const char *start = text; *start && text_next(&text); start = text)
        text_append(escaped, sizeof escaped, "%s%.*s", strchr("\\*_~`|[]<", *start) ? "\\" : "",
                    (int)(text - start), start);
    return json_from_text(escaped);
}

/* Slack shows "text", and Discord "content". The headers have ntfy show "message". */
static void post(const char *url, const char *run, const char *text)
{
    static const char *const headers[] = {"X-Template: yes", "X-Message: {{.message}}"};
    json_t *message = json_pack("{so sb so s{s[]} so}", "text", escaped_for_slack(text), "mrkdwn",
                                false, "content", escaped_for_discord(text), "allowed_mentions",
                                "parse", "message", json_from_text(text));
    char *body = json_dumps(message, JSON_COMPACT);
    const HttpRequest request = {url, "", PATIENCE_SECONDS, .json = body, .json_headers = headers};
    Http http = {0};
    HttpReply reply = {0};
    Error error = {0};
    /* libcurl's own message may quote the address. */
    if (body && !http_request(&http, &request, &reply, &error))
        run_log(run, RUN_LOG_WARNING "--notify: %s",
                http.handle ? "the server cannot be reached, or did not answer in time"
                            : error.message);
    else if (reply.status / 100 != 2)
        run_log(run, RUN_LOG_WARNING "--notify: the server answered with HTTP status %ld",
                reply.status);
    http_close(&http);
    free(body);
    json_decref(message);
}

/* Returns the command's process, or 0. */
static pid_t start_command(const char *command, const char *run, json_t *report)
{
    char *text = json_dumps(report, JSON_ENSURE_ASCII);
    int input = process_input(text ? text : "{}"), output = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pid_t pid;
    int failure = process_start_reading(&pid, "sh", (const char *[]){"sh", "-c", command, NULL},
                                        environ, input, output);
    if (failure)
        run_log(run, RUN_LOG_WARNING "--notify-command: cannot start a shell: %s",
                strerror(failure));
    close(input);
    close(output);
    free(text);
    json_decref(report);
    return failure ? 0 : pid;
}

void sending_send(const Places *places, const char *run, const RunStatus *status,
                  const Findings *findings, const News *news)
{
    double deadline = machine_clock() + PATIENCE_SECONDS;
    pid_t command = 0;
    if (*places->command.text) {
        json_t *report = status_report(run, status);
        json_object_update_new(report, json_pack("{ss so so}", "event", news->event.text, "message",
                                                 json_from_text(news->text), "findings",
                                                 output_findings_json(findings, run)));
        command = start_command(places->command.text, run, report);
    }
    if (*places->url.text)
        post(places->url.text, run, news->text);
    int ended = 0;
    while (command && waitpid(command, &ended, WNOHANG) == 0 && machine_clock() < deadline)
        poll(NULL, 0, POLL_MILLISECONDS); /* a slower command is left to finish by itself */
    if (ended)
        run_log(run, RUN_LOG_WARNING "--notify-command failed, with status %d",
                WIFEXITED(ended) ? WEXITSTATUS(ended) : 128 + WTERMSIG(ended));
}
