#include "engine/data/decoding.h"

#include "engine/base/crc32c.h"

typedef enum Outcome { NOT_TEXT, OTHER_TEXT, STORED_TEXT } Outcome;

Label decoding_guessed(const json_t *saved)
{
    const json_t *fingerprints = json_object_get(saved, "fingerprints");
    if (!saved || json_object_get(saved, GUESSED_KEY))
        return text_label("%s", json_text_at(saved, GUESSED_KEY));
    return text_label("%s %s", json_text_at(fingerprints, "train"),
                      json_text_at(fingerprints, "valid"));
}

static bool is_guessed(const Source *source, uint32_t crc, size_t length)
{
    Split split = {0};
    split_sign(&split, crc, length);
    return strstr(source->guessed.text, split.fingerprint.text);
}

/* A stream adds a missing final line end, which the fingerprinted text may lack. So the text is
 * also tried without its last byte. A test file has no fingerprint, and only has to contain
 * lines. */
static Outcome try_decoding(const Source *source, const char *path, TextDecoding *decoding)
{
    TextStream stream = {.decoding = *decoding, .splits_lines = true};
    Error error;
    uint32_t before = 0, unended = 0;
    bool ok = file_stream_open(&stream.file, path, &error) && text_stream_start(&stream, &error);
    for (; ok && stream.block.length; ok = text_stream_next(&stream, 0, &error)) {
        if (stream.file.ended)
            unended = crc32c(before, stream.block.data, stream.block.length - 1);
        before = stream.crc;
    }
    const DataSettings *data = &source->recipe->data;
    bool is_test = text_equal(path, data->test) || text_equal(path, data->test_second);
    bool known = is_guessed(source, stream.crc, stream.length) ||
                 is_guessed(source, unended, stream.length - 1) ||
                 (is_test && stream.lines > 1 &&
                  (decoding->returns_are_spaces || !stream.decoding.return_line));
    decoding->return_line = stream.decoding.return_line;
    text_stream_close(&stream);
    return !ok ? NOT_TEXT : known ? STORED_TEXT : OTHER_TEXT;
}

/* Finds the decoding under which a stored run's file matches the run's fingerprint. Any other file
 * is decoded as the settings say. */
static void recall(TextDecoding *decoding, const char *path)
{
    const char *const encodings[] = {decoding->given,
                                     decoding->given ? decoding->given : "Windows-1252", "UTF-16LE",
                                     "UTF-16BE"};
    for (size_t i = 0; !file_stream_is_passing(path) && i < COUNT_OF(encodings); i++) {
        TextDecoding tried = {encodings[i], decoding->setting, .ignores_mark = i > 0};
        Outcome outcome = try_decoding(decoding->context, path, &tried);
        if (outcome == OTHER_TEXT && tried.return_line) {
            tried.returns_are_spaces = true;
            outcome = try_decoding(decoding->context, path, &tried);
        }
        if (outcome == STORED_TEXT)
            *decoding = tried;
        if (outcome == STORED_TEXT || (decoding->given ? i > 0 : i == 0 && outcome == OTHER_TEXT))
            return;
    }
}

TextDecoding source_decoding(const Source *source)
{
    const char *encoding = source->recipe->data.encoding;
    return (TextDecoding){.given = text_equal(encoding, "auto") || !*encoding ? NULL : encoding,
                          .setting = "data.encoding",
                          .recall = *source->guessed.text ? recall : NULL,
                          .context = source};
}

void source_warn_of_decoding(Source *source, const char *path, const TextDecoding *decoding)
{
    if (decoding->return_line)
        source_warn(source, "carriage-return", "%s:%zu: a carriage return %s", path_name(path).text,
                    decoding->return_line,
                    decoding->returns_are_spaces
                        ? "within this line is read as a space"
                        : "ends this line, though others end in line feeds");
}
