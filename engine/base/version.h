/* The version of this build. */
#ifndef STOKER_BASE_VERSION_H
#define STOKER_BASE_VERSION_H

#include "engine/base/text.h"

/* The version and its compiler, both of which can change the last bits of a result. */
static inline Label version_build(void)
{
#ifdef __clang__
    return text_label("%s clang-%d", PACKAGE_VERSION, __clang_major__);
#else
    return text_label("%s gcc-%d", PACKAGE_VERSION, __GNUC__);
#endif
}

#endif
