#include "engine/backend/cpu/kernels_private.h"

#define QUOTE_NOW(word) #word
#define QUOTE(word) QUOTE_NOW(word)
#define KERNEL_ENTRY(type, member, parameters) .member = KERNEL(member),

const Kernels JOIN(kernels, KERNEL_SET) = {
    .name = QUOTE(KERNEL_SET), .vector_floats = VECTOR_FLOATS, KERNEL_LIST(KERNEL_ENTRY)};
