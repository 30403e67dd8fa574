/* Reads text files as UTF-8 with "\n" line ends. The encoding is never guessed: it is named by a
 * byte-order mark or by the caller, or else it is UTF-8. iconv does the converting. */
#ifndef STOKER_BASE_TEXT_FILE_H
#define STOKER_BASE_TEXT_FILE_H

#include <iconv.h>

#include "engine/base/file_stream.h"

#define TEXT_FILE_LIMIT ((size_t)8e9) /* the most bytes of a data file that is read whole */

/* Reads a file, gzipped or not, into the empty buffer `text`. The result has no byte-order mark and
 * no NUL. In the file, a line ends at an LF, with any CRs before it, or at a lone CR. An empty or
 * binary file is an error. */
bool text_file_read(const char *path, size_t limit, Buffer *text, Error *error);

/* How a data file's bytes become text. */
typedef struct TextDecoding {
    const char *given;       /* iconv's name for the encoding of a file with no mark; or NULL */
    const char *setting;     /* the setting that names the encoding, for messages; or NULL */
    bool ignores_mark;       /* the given encoding holds even for a file with a byte-order mark */
    bool returns_are_spaces; /* a lone CR is a space, and ends no line */
    /* Is called before a file is read, and may change the choices above. It gives a stored run's
     * files the choices that they were first read with. May be NULL. */
    void (*recall)(struct TextDecoding *decoding, const char *path);
    const void *context; /* for `recall` */

    /* Reading fills in these two. */
    const char *encoding;
    size_t return_line; /* the first line with a lone CR; 0 if there is none, or all lines end so */
} TextDecoding;

/* Like text_file_read, with the choices in `decoding`. */
bool text_file_decode(const char *path, size_t limit, TextDecoding *decoding, Buffer *text,
                      Error *error);

/* Like text_file_decode, for a file that is already open. It closes the file. */
bool text_file_decode_from(FileStream *file, size_t limit, TextDecoding *decoding, Buffer *text,
                           Error *error);

enum { TEXT_LONGEST_LINE = 1 << 24 };
/* Refuses a text with a line of more than TEXT_LONGEST_LINE bytes. */
bool text_check_lines(const Buffer *text, const char *path, Error *error);

/* Gives the text that text_file_decode would, a block of whole lines at a time. */
typedef struct TextStream {
    FileStream file;
    TextDecoding decoding;
    bool splits_lines; /* a line that is longer than a block may be split after a comma */
    bool has_mark;     /* a byte-order mark has named the encoding */
    iconv_t converter; /* NULL for UTF-8 */
    Buffer block;      /* the current block, with eight NULs after it; empty at the file's end */
    Buffer raw;        /* read, but in no block yet; already UTF-8 if there is a converter */
    Buffer partial;    /* the first bytes of a character, which the converter has not taken */
    uint32_t crc;      /* the checksum, length and line count cover all blocks so far */
    uint64_t length, lines;
} TextStream;

/* Opens the file and reads the first block. Close the stream even on failure. */
bool text_stream_open(TextStream *stream, const char *path, TextDecoding decoding, Error *error);
/* Reads the first block of a stream that has its open file and its choices, and is otherwise {0}.
 */
bool text_stream_start(TextStream *stream, Error *error);
/* Reads the next block, which starts with the last `kept` bytes of the current one. */
bool text_stream_next(TextStream *stream, size_t kept, Error *error);
void text_stream_close(TextStream *stream);

#endif
