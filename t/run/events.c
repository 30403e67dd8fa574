/* Event files: ours and other writers', whole, torn and damaged. */
#include "engine/run/events.h"

#include "engine/base/crc32c.h"
#include "engine/base/random.h"
#include "engine/run/read/history.h"
#include "t/support/test.h"

static void add_steps(Buffer *records, int64_t first, int64_t last, double value)
{
    for (int64_t step = first; step <= last; step++)
        events_scalars(records, step, (Scalar[]){{"a", value}, {"b", (double)step}}, 2);
}

static void store(const char *folder, const char *name, const void *bytes, size_t length)
{
    SUCCEEDS(folder_make(folder, &error) &&
             file_replace(path_join(folder, name).text, bytes, length, FILE_ATOMIC, &error));
}

static const Line *poll_line(History *history, const char *tag)
{
    while (history_poll(history))
        continue;
    assert_non_null(history_find(history, tag));
    return &history_find(history, tag)->line;
}

TEST(a_start_supersedes_later_steps_and_files_go_by_number)
{
    Buffer first = {0}, second = {0};
    add_steps(&first, 1, 10, 1);
    events_text(&first, 8, TAG_NOTE, "gone");
    events_start(&second, 6);
    add_steps(&second, 6, 7, 2);
    store("start", "events.out.tfevents.9", first.data, first.length);
    store("start", "events.out.tfevents.10", second.data, second.length);
    History history = {.reader.folder = {"start"}};
    const Line *line = poll_line(&history, "a");
    assert_int_equal(line->count, 7);
    for (size_t i = 0; i < line->count; i++)
        assert_true(line->points[i].step == (int64_t)i + 1 &&
                    line->points[i].value == (i < 5 ? 1 : 2));
    assert_int_equal(history_find(&history, "a")->abandoned.points[5].step, 10);
    assert_true(history.notes[0].abandoned && history.last_step == 7);
    history_free(&history);
    buffer_free(&first);
    buffer_free(&second);
}

TEST(a_torn_record_waits_for_its_rest)
{
    Buffer records = {0};
    add_steps(&records, 1, 3, 1);
    History history = {.reader.folder = {"torn"}};
    for (size_t length = records.length / 3; length <= records.length; length++) {
        store("torn", "events.out.tfevents.1", records.data, length);
        assert_int_equal(poll_line(&history, "a")->count, length / (records.length / 3));
    }
    assert_int_equal(history.reader.troubles, 0);
    history_free(&history);
    buffer_free(&records);
}

TEST(any_damaged_byte_warns_and_costs_one_record)
{
    Buffer records = {0};
    add_steps(&records, 1, 5, 1);
    size_t each = records.length / 5;
    for (size_t at = each; at < 2 * each; at++) {
        records.data[at] ^= 0x10;
        store("damaged", "events.out.tfevents.1", records.data, records.length);
        records.data[at] ^= 0x10;
        History history = {.reader.folder = {"damaged"}};
        assert_int_equal(poll_line(&history, "b")->count, 4);
        assert_int_equal(history.reader.troubles, 1);
        CONTAINS(history.reader.trouble, "damaged record");
        history_free(&history);
    }
    buffer_free(&records);
}

/* The checksums are made right, so that the nonsense reaches the decoder. */
TEST(nonsense_within_sound_records_is_survived)
{
    Buffer records = {0};
    Histogram histogram = {-1, 1, 0, 2, .counts = {[40] = 1, [215] = 1}};
    for (uint64_t i = 0; i < 6000; i++) {
        size_t start = records.length;
        if (i % 3 == 0)
            add_steps(&records, 1, 1, 1);
        else if (i % 3 == 1)
            events_histogram(&records, 1, "h", &histogram);
        else
            events_text(&records, 1, "t", "text");
        uint8_t *message = (uint8_t *)records.data + start + RECORD_HEAD;
        size_t length = records.length - start - RECORD_HEAD - RECORD_TAIL;
        message[random_bits(1, i) % length] = (uint8_t)random_bits(2, i);
        memcpy(message + length, &(uint32_t){crc32c_masked(message, length)}, RECORD_TAIL);
    }
    store("nonsense", "events.out.tfevents.1", records.data, records.length);
    History history = {.reader.folder = {"nonsense"}};
    assert_true(poll_line(&history, "a")->count > 500 && history.records == 6000);
    history_free(&history);
    buffer_free(&records);
}

TEST(our_histograms_come_back_in_their_own_buckets)
{
    Buffer records = {0};
    Histogram histogram = {-0.3, 5, 0, 16, .counts = {0}};
    histogram.counts[histogram_bucket(-0.3F)] = histogram.counts[histogram_bucket(0)] = 1;
    histogram.counts[histogram_bucket(1e-5F)] = histogram.counts[histogram_bucket(5)] = 4;
    events_histogram(&records, 3, "grad/x", &histogram);
    store("histogram", "events.out.tfevents.1", records.data, records.length);
    History history = {.reader.folder = {"histogram"}};
    poll_line(&history, "grad/x");
    const Snapshot *snapshot = history.series[0].snapshots;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
        CLOSE(snapshot->shares[i], (double)histogram.counts[i] * SNAPSHOT_WHOLE / 10, 1e-3);
    CLOSE(snapshot->norm, 4, 0);
    history_free(&history);
    buffer_free(&records);
}

TEST(tensorboards_encodings_are_all_read)
{
    static const struct {
        const char *tag;
        double first;
    } scalars[] = {{"simple", 0.5},
                   {"float_val", 0.25},
                   {"double_val", 1.0 / 3},
                   {"content", 0.75},
                   {"count", 7}};
    SUCCEEDS(
        folder_make("theirs", &error) &&
        file_copy(test_source("t/oracle/encodings.tfevents").text, "theirs/a.tfevents", &error));
    History history = {.reader.folder = {"theirs"}};
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        const Line *line = poll_line(&history, scalars[i].tag);
        assert_int_equal(line->count, 4); /* a repeated step is kept */
        CLOSE(line->points[2].value, scalars[i].first + 2, 0);
    }
    assert_int_equal(poll_line(&history, "picture")->count, 0);
    assert_int_equal(poll_line(&history, "bad\\x1b]0;title\\x07tag")->count, 4);
    assert_int_equal(history.note_count, 4);
    const Series *weights = history_find(&history, "weights");
    assert_int_equal(weights->snapshot_count, 4);
    const uint16_t *shares = weights->snapshots[3].shares;
    CLOSE(shares[histogram_bucket(1.2F)] + shares[histogram_bucket(1.9F)], 0.75 * SNAPSHOT_WHOLE,
          1e-3);
    history_free(&history);
}

RUN_TESTS(CASE(a_start_supersedes_later_steps_and_files_go_by_number),
          CASE(a_torn_record_waits_for_its_rest), CASE(any_damaged_byte_warns_and_costs_one_record),
          CASE(nonsense_within_sound_records_is_survived),
          CASE(our_histograms_come_back_in_their_own_buckets),
          CASE(tensorboards_encodings_are_all_read))
