/* Fetching by name, from the mock in t/support/mock_hub.py and nowhere else. */
#include "engine/hub/hub.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "t/support/test.h"

enum { WEIGHTS_BYTES = 8 * 40001 };

#define FIRST "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define SECOND "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
/* The SHA-256 of the mock's weights, from Python's hashlib. */
#define WEIGHTS_ETAG "fa1b850b30f4713081622535567331e03368747c59064cd5408eb75993c1403a"
#define PLAIN "home/hub/models--t--plain"

static Path folder;

/* Starts the mock, and returns its port or "". The mock exits when this process closes its input.
 */
static Label start_mock(void)
{
    Label port = {""};
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    assert_true(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    Path script = test_source("t/support/mock_hub.py");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    char *arguments[] = {"python3", script.text, NULL};
    bool started = posix_spawnp(&(pid_t){0}, "python3", &actions, NULL, arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(output[1]);
    if (started)
        assert_true(read(output[0], port.text, sizeof port.text - 1) > 0);
    return text_label("%s", text_trim(port.text));
}

/* An empty cache, and none of the user's settings. */
static void begin(void)
{
    static const char *const settings[] = {"HF_HUB_CACHE",
                                           "HUGGINGFACE_HUB_CACHE",
                                           "HF_TOKEN",
                                           "HUGGING_FACE_HUB_TOKEN",
                                           "HF_TOKEN_PATH",
                                           "HF_HUB_OFFLINE",
                                           "HF_HUB_ETAG_TIMEOUT",
                                           "HF_HUB_DOWNLOAD_TIMEOUT",
                                           "TRANSFORMERS_OFFLINE",
                                           "HF_HUB_DISABLE_IMPLICIT_TOKEN"};
    static Label port;
#ifndef HAVE_CURL_CURL_H
    skip();
#endif
    if (!*port.text)
        port = start_mock();
    if (!*port.text)
        skip();
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        unsetenv(settings[i]);
    setenv("HF_ENDPOINT", text_label("http://127.0.0.1:%s/", port.text).text, 1);
    setenv("HF_HOME", "home", 1);
    setenv("no_proxy", "*", 1);
    SUCCEEDS(file_remove("home", &error) && file_remove("commit", &error));
    test_write("requests", "");
}

static bool fetch(const char *name, bool with_weights)
{
    return hub_fetch(name, with_weights, (PhaseListener){0}, &folder, &error);
}

static bool holds(const char *name)
{
    return path_exists(path_join(folder.text, name).text);
}

/* Counts the occurrences of `words` in the file. */
static size_t count_in(const char *path, const char *words)
{
    Buffer text = {0};
    size_t count = 0;
    SUCCEEDS(file_read(path, 1 << 20, &text, &error));
    for (const char *at = text.data; (at = strstr(at, words)); at++)
        count++;
    buffer_free(&text);
    return count;
}

static size_t files_in(const char *path)
{
    Listing listing = folder_list(path);
    size_t count = listing.count;
    listing_free(&listing);
    return count;
}

TEST(names_cannot_be_paths)
{
    static const char *const wrong[] = {"",     "/a",  "./a",  "../a", "a/..",  "a/b/c", "a/",
                                        "a/.b", "a b", "a--b", "a?b",  "a%2Fb", "~/a"};
    assert_true(hub_is_name("bert-base-uncased") && hub_is_name("Owner_1/model-v1.5"));
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(hub_is_name(wrong[i]));
}

TEST(a_fetch_fills_the_usual_cache_once)
{
    begin();
    SUCCEEDS(fetch("t/plain", false));
    assert_string_equal(folder.text, PLAIN "/snapshots/" FIRST);
    assert_true(holds("config.json") && holds("vocab.txt") && !holds("model.safetensors"));
    assert_true(path_exists(PLAIN "/.no_exist/" FIRST "/tokenizer.json"));
    assert_int_equal(count_in(PLAIN "/refs/main", FIRST), 1);

    SUCCEEDS(fetch("t/plain", true));
    assert_false(holds("pytorch_model.bin"));
    Path link = {""};
    assert_true(readlink(PLAIN "/snapshots/" FIRST "/model.safetensors", link.text, PATH_MAX) > 0);
    assert_string_equal(link.text, path_join("../../blobs", WEIGHTS_ETAG).text);

    test_write("requests", "");
    SUCCEEDS(fetch("t/plain", true));
    assert_int_equal(count_in("requests", "\n"), 1);

    SUCCEEDS(fetch("t/tools", false));
    Path template = path_join(folder.text, "additional_chat_templates/tool_use.jinja");
    assert_int_equal(count_in(template.text, "for tools"), 1);
}

TEST(the_cache_is_where_the_variables_say)
{
    begin();
    unsetenv("HF_HOME");
    setenv("XDG_CACHE_HOME", "xdg", 1);
    SUCCEEDS(fetch("plain", false));
    assert_string_equal(folder.text, "xdg/huggingface/hub/models--plain/snapshots/" FIRST);
    setenv("HF_HUB_CACHE", "own", 1);
    SUCCEEDS(fetch("plain", false));
    assert_string_equal(folder.text, "own/models--plain/snapshots/" FIRST);
}

TEST(other_forms_of_weights_are_fetched)
{
    begin();
    SUCCEEDS(fetch("t/old", true) && holds("pytorch_model.bin"));
    SUCCEEDS(fetch("t/renamed", true) && holds("model.safetensors"));
    SUCCEEDS(fetch("t/sharded", true) && holds("one.safetensors") && holds("two.safetensors"));
    SUCCEEDS(file_remove(path_join(folder.text, "two.safetensors").text, &error));
    setenv("HF_HUB_OFFLINE", "1", 1);
    FAILS_WITH(fetch("t/sharded", true), "unset HF_HUB_OFFLINE");
}

TEST(a_complete_snapshot_serves_without_the_hub)
{
    begin();
    SUCCEEDS(fetch("t/plain", true) && fetch("t/old", false));
    test_write("commit", SECOND);
    SUCCEEDS(fetch("t/plain", false));
    CONTAINS(folder.text, SECOND);

    test_write("requests", "");
    setenv("HF_HUB_OFFLINE", "True", 1);
    SUCCEEDS(fetch("t/plain", true));
    CONTAINS(folder.text, FIRST);
    FAILS_WITH(fetch("t/old", true), "unset HF_HUB_OFFLINE");
    assert_int_equal(count_in("requests", "\n"), 0);

    /* The mock cannot speak TLS, so no connection is made. */
    Path endpoint = path_format("%s", getenv("HF_ENDPOINT"));
    unsetenv("HF_HUB_OFFLINE");
    setenv("HF_HUB_ETAG_TIMEOUT", "0.2", 1);
    setenv("HF_ENDPOINT", path_format("https%s", endpoint.text + strlen("http")).text, 1);
    SUCCEEDS(fetch("t/plain", true));
    FAILS_WITH(fetch("t/old", true), "cannot fetch config.json of t/old from 127.0.0.1");

    unsetenv("HF_HUB_ETAG_TIMEOUT");
    setenv("HF_ENDPOINT", endpoint.text, 1);
    SUCCEEDS(fetch("t/plain", true));
    assert_int_equal(count_in(PLAIN "/refs/main", SECOND), 1);
    assert_int_equal(count_in("requests", "GET"), 0);
}

TEST(refusals_say_the_way_out)
{
    static const char *const cases[][2] = {{"t/private", "set HF_TOKEN"},
                                           {"t/gated", "accept its terms"},
                                           {"t/missing", "check the spelling"},
                                           {"t/busy", "try later"},
                                           {"t/broken", "HTTP 500"},
                                           {"t/bare", "neither model.safetensors nor"},
                                           {"t/loop", "too many times"},
                                           {"t/to-file", "only http and https"},
                                           {"../t", "not a model's name"}};
    begin();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        FAILS_WITH(fetch(cases[i][0], true), cases[i][1]);
    setenv("HF_TOKEN", "a\r\nb: c", 1);
    FAILS_WITH(fetch("t/plain", true), "HF_TOKEN does not hold a token");
    setenv("HF_ENDPOINT", "file:///nowhere", 1);
    FAILS_WITH(fetch("t/plain", true), "HF_ENDPOINT must be");
}

TEST(a_broken_download_keeps_only_a_sound_start)
{
    static const char *const cases[][2] = {{"cut", "is cut short"},
                                           {"long", "is longer than"},
                                           {"corrupt", "SHA-256"},
                                           {"stalled", "nothing came for"}};
    begin();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SUCCEEDS(fetch(cases[i][0], false));
        if (text_equal(cases[i][0], "stalled"))
            setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.2", 1);
        FAILS_WITH(fetch(cases[i][0], true), cases[i][1]);
        assert_int_equal(files_in(folder.text), 3);
        assert_int_equal(files_in(path_join(folder.text, "../../blobs").text),
                         3 + text_among(cases[i][0], "cut|stalled"));
    }
}

TEST(a_download_goes_on_from_where_it_broke)
{
    begin();
    SUCCEEDS(fetch("dropping", true));
    assert_int_equal(count_in("requests", "from "), 4);
    assert_int_equal(count_in("requests", "from 300000"), 1);

    test_write("down", "");
    FAILS_WITH(fetch("outage", true), "HTTP 503");
    SUCCEEDS(file_remove("down", &error));
    test_write("requests", "");
    SUCCEEDS(fetch("outage", true));
    assert_int_equal(count_in("requests", "from 0"), 0);
    assert_int_equal(count_in("requests", "from 100000"), 1);
}

TEST(a_busy_hub_is_asked_again)
{
    begin();
    SUCCEEDS(fetch("flaky", true) && holds("model.safetensors"));
    test_write("requests", "");
    FAILS_WITH(fetch("busy", true), "HTTP 429");
    assert_int_equal(count_in("requests", "\n"), 6);
}

static void log_phase(void *context, const char *phase)
{
    (void)context;
    SUCCEEDS(file_append("phases", text_label("%s\n", phase).text, &error));
}

static bool fetch_aloud(const char *name)
{
    test_write("phases", "");
    test_write("requests", "");
    return hub_fetch(name, true, (PhaseListener){log_phase, NULL}, &folder, &error);
}

/* No pause between tries is longer than the timeout. */
TEST(a_dropped_connection_is_tried_again)
{
    begin();
    SUCCEEDS(fetch("unsteady", false));
    setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.2", 1);
    SUCCEEDS(fetch_aloud("unsteady") && holds("model.safetensors"));
    assert_true(count_in("phases", "waiting for the hub (connection lost)") >= 5);
    assert_int_equal(count_in("requests", "from 0"), 1);
    assert_true(count_in("requests", "from 300000") >= 1);

    setenv("HF_HUB_ETAG_TIMEOUT", "0.2", 1);
    FAILS_WITH(fetch_aloud("dead"), "cannot fetch config.json of dead");
    assert_int_equal(count_in("requests", "\n"), 6);
}

TEST(a_used_up_quota_is_waited_for)
{
    begin();
    SUCCEEDS(fetch_aloud("limited"));
    assert_int_equal(count_in("requests", "HEAD /limited/resolve/main/config.json"), 2);
    assert_true(count_in("phases", "waiting for the hub (too many requests): ") >= 1);

    FAILS_WITH(fetch_aloud("exhausted"), "asks for a wait of 1:00:00");
    assert_int_equal(count_in("requests", "\n"), 1);
    FAILS_WITH(fetch_aloud("dated"), "asks for a wait of");
    assert_int_equal(count_in("requests", "\n"), 1);
}

TEST(the_switches_of_the_python_libraries_hold)
{
    begin();
    test_write("home/token", "expired\n");
    FAILS_WITH(fetch("plain", true), "the token in home/token has expired");
    setenv("TRANSFORMERS_OFFLINE", "1", 1);
    FAILS_WITH(fetch("plain", true), "unset TRANSFORMERS_OFFLINE");
    unsetenv("TRANSFORMERS_OFFLINE");
    setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", 1);
    SUCCEEDS(fetch("plain", true));
    assert_int_equal(count_in("requests", "Bearer"), 1);
    FAILS_WITH(fetch("private", true), "unset HF_HUB_DISABLE_IMPLICIT_TOKEN");
}

TEST(the_server_cannot_name_a_path)
{
    begin();
    FAILS_WITH(fetch("t/bad-commit", true), "lacks a valid commit, etag or size");
    FAILS_WITH(fetch("t/bad-etag", true), "lacks a valid commit, etag or size");
    assert_false(path_exists("home"));
    FAILS_WITH(fetch("t/bad-shard", true), "is not a shard's name");
    assert_int_equal(count_in("requests", "out"), 0);
}

TEST(the_token_goes_to_the_hub_alone)
{
    static const char *const cases[][2] = {
        {"plain", "anonymous"}, {"other-host", "anonymous"}, {"same-server", "Bearer filed"}};
    begin();
    test_write("home/token", "filed\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SUCCEEDS(fetch(cases[i][0], true));
        Path line = path_format("GET /large/%s/resolve/" FIRST "/model.safetensors %s\n",
                                cases[i][0], cases[i][1]);
        assert_int_equal(count_in("requests", line.text), 1);
    }
    assert_int_equal(count_in("requests", "anonymous"), 2);
    setenv("HF_TOKEN", "given", 1);
    SUCCEEDS(fetch("plain", true));
    assert_int_equal(count_in("requests", "Bearer given"), 1);
}

static void release_when_awaited(void *lock, const char *phase)
{
    assert_in_range(strlen(phase), 1, 59);
    if (text_equal(phase, "waiting for another download of model.safetensors"))
        file_close(lock);
}

TEST(a_download_waits_for_another_and_clears_what_it_left)
{
    begin();
    SUCCEEDS(fetch("t/plain", false));
    Label etag = text_label(WEIGHTS_ETAG);
    test_write(path_format(PLAIN "/blobs/%s.incomplete", etag.text).text, "left behind");
    File lock;
    Path path = path_format("home/hub/.locks/models--t--plain/%s.lock", etag.text);
    SUCCEEDS(file_open(&lock, path.text, &error) && flock(lock.descriptor, LOCK_EX) == 0);
    SUCCEEDS(
        hub_fetch("t/plain", true, (PhaseListener){release_when_awaited, &lock}, &folder, &error));
    assert_false(lock.open);
    assert_int_equal(files_in(PLAIN "/blobs"), 4);
}

static void *fetch_apart(void *outcome)
{
    Path own;
    hub_fetch("t/plain", true, (PhaseListener){0}, &own, outcome);
    return NULL;
}

TEST(fetches_at_once_share_one_download)
{
    pthread_t threads[4];
    Error outcomes[COUNT_OF(threads)] = {0};
    begin();
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, fetch_apart, &outcomes[i]), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_string_equal(outcomes[i].message, "");
    assert_int_equal(count_in("requests", "GET /large/"), 1);
    assert_int_equal(files_in(PLAIN "/blobs"), 4);
}

RUN_TESTS(CASE(names_cannot_be_paths), CASE(a_fetch_fills_the_usual_cache_once),
          CASE(the_cache_is_where_the_variables_say), CASE(other_forms_of_weights_are_fetched),
          CASE(a_complete_snapshot_serves_without_the_hub), CASE(refusals_say_the_way_out),
          CASE(a_broken_download_keeps_only_a_sound_start),
          CASE(a_download_goes_on_from_where_it_broke), CASE(a_busy_hub_is_asked_again),
          CASE(a_dropped_connection_is_tried_again), CASE(a_used_up_quota_is_waited_for),
          CASE(the_switches_of_the_python_libraries_hold), CASE(the_server_cannot_name_a_path),
          CASE(the_token_goes_to_the_hub_alone),
          CASE(a_download_waits_for_another_and_clears_what_it_left),
          CASE(fetches_at_once_share_one_download))
