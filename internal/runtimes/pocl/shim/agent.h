/* Connections to the agent. docs/protocol.md describes the frames. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Sends a verb with name and value pairs, which end at NULL, then the caller's thread id and every POCL_* variable.
 * Copies the reply's "directory" field, if it has one and directory is not NULL.
 * Without an agent it does nothing. Any thread may call it; errno is not kept. */
void agent_call(const char *const *words, char *directory, size_t size);

/* Whether the agent waits to hear how this thread's compile ends. */
bool agent_expects_thread(void);

/* Call in the child of a fork: an inherited connection would keep the parent's leases alive. */
void agent_forget(void);

/* Moves a descriptor above those that programs and shells assign by number, 0 to 2 among them. */
int move_high(int descriptor);
