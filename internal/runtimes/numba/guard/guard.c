/* The guard makes sure that a Python process loads jitonce's hooks, or else has a Numba cache that no other uses.
 *
 * It is preloaded into every process of a job, so it wraps no function and calls only what any libc has.
 * All that it does is edit the environment, before main() and before Python reads it. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These are never called. A weak symbol is NULL unless the process has it: the first in Python, the second in glibc. */
extern const char *Py_GetVersion(void) __attribute__((weak));
extern const char *gnu_get_libc_version(void) __attribute__((weak));

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static bool is_listed(const char *name, const char *list) {
  for (size_t size; *list; list += size + (list[size] == ',')) {
    size = strcspn(list, ",");
    if (size == strlen(name) && starts_with(list, name)) return true;
  }
  return false;
}

/* Edits LD_PRELOAD in place, because a program in Go never sees what setenv() does. */
static void stop_preloading(void) {
  static const char name[] = "/libjitonce-guard.so";
  char *list = getenv("LD_PRELOAD"), *start = list ? strstr(list, name) : NULL;
  if (!start) return;
  char *end = start + strlen(name);
  while (start > list && *start != ':' && *start != ' ') start--;
  if (start == list && *end) end++;
  memmove(start, end, strlen(end) + 1);
}

/* They must come first, since another directory's sitecustomize would hide theirs. Theirs runs the hidden one. */
static void restore_hooks(const char *hooks) {
  const char *path = getenv("PYTHONPATH");
  char *restored;
  if (!path || !*path) {
    setenv("PYTHONPATH", hooks, 1);
  } else if (!starts_with(path, hooks) && asprintf(&restored, "%s:%s", hooks, path) >= 0) {
    setenv("PYTHONPATH", restored, 1);
    free(restored);
  }
}

/* Whether Python's options include -I or -E, which ignore PYTHONPATH, or -S, which skips sitecustomize. */
static bool ignores_hooks(char **argument) {
  for (argument++; *argument && **argument == '-'; argument++) {
    const char *letter = strpbrk(*argument, "IESXWcm");
    if (!letter || (*argument)[1] == '-') continue;
    if (strchr("IES", *letter)) return true;
    if (strchr("cm", *letter)) return false;   /* The rest belongs to the program. */
    if (!letter[1] && argument[1]) argument++; /* This is the value of -X or -W. */
  }
  return false;
}

/* A cache directory that the job has chosen itself is left as it is. */
static void keep_apart(void) {
  const char *run = getenv("JITONCE_INTERNAL_PRIVATE"), *current = getenv("NUMBA_CACHE_DIR");
  char *own;
  if (run && current && starts_with(current, run) && asprintf(&own, "%s/numba/process-%d", run, getpid()) >= 0) {
    setenv("NUMBA_CACHE_DIR", own, 1);
    free(own);
  }
}

__attribute__((constructor)) static void guard(int count, char **arguments) {
  bool has_arguments = gnu_get_libc_version && count > 0; /* Only glibc passes them to a constructor. */
  const char *hooks = getenv("JITONCE_INTERNAL_HOOKS"), *unguarded = getenv("JITONCE_INTERNAL_UNGUARDED");
  if (has_arguments && unguarded && is_listed(basename(arguments[0]), unguarded)) stop_preloading();
  if (!Py_GetVersion) return;
  if (hooks) restore_hooks(hooks);
  if (!hooks || (has_arguments && ignores_hooks(arguments))) keep_apart();
}

/* AddressSanitizer refuses to start behind any preload, though this one wraps nothing. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
