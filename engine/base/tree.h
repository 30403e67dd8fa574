/* Listing, comparing, copying and moving the leaves of a folder tree. A leaf is a file, a symbolic
 * link or an empty folder. Links are never followed. */
#ifndef STOKER_BASE_TREE_H
#define STOKER_BASE_TREE_H

#include "engine/base/dictionary.h"
#include "engine/base/file.h"
#include "engine/base/text.h"

/* Adds the part of each leaf's path after `root`, such as "/a/b". If `root` itself is a file or a
 * link, it adds "". An absent `root` has no leaves. */
bool tree_leaves(const char *root, Dictionary *leaves, Error *error);
/* A text that changes whenever the leaf is written; "" if there is no such leaf. */
Label tree_stamp(const char *path);
/* Returns "" if the path is not a link. */
Path tree_link_target(const char *path);
/* Whether both are folders, or links to the same name, or files with the same bytes. */
bool tree_same(const char *a, const char *b);

/* tree_copy and tree_move both make the folders that `to` needs, and replace it in one step. A file
 * keeps its permissions and its time. */
bool tree_copy(const char *from, const char *to, Error *error);
bool tree_move(const char *from, const char *to, Error *error);

/* Reads a file of texts that each end in a zero byte. An absent file has none. */
bool tree_read_list(const char *path, Dictionary *texts, Error *error);

#endif
