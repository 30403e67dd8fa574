/* CRC-32C (Castagnoli): the checksum of event records, checkpoints and data files. */
#ifndef STOKER_BASE_CRC32C_H
#define STOKER_BASE_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* Extends `crc`, which starts at 0, over more bytes. */
uint32_t crc32c(uint32_t crc, const void *bytes, size_t length);

/* crc32c in plain C, without the processor's CRC instruction. */
uint32_t crc32c_portable(uint32_t crc, const void *bytes, size_t length);

/* The masked CRC that TensorFlow's files store, including event files. */
uint32_t crc32c_masked(const void *bytes, size_t length);

#endif
