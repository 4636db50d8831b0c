/* The shim tells the agent what PoCL does in its cache directory.
 *
 * When PoCL reads POCL_CACHE_DIR, getenv() answers with a directory for this process alone. In that directory, a failed
 * access() is a miss, which the agent may fill before access() returns, and a rename() is a finished file.
 * The CUDA driver, which PoCL may load, gets a directory in the same way.
 * With a miss go the paths of that driver and of libdevice, which shape PoCL's code but are not in its hash.
 *
 * The shim is preloaded into every process of a job. Until PoCL asks for its directory, each wrapper only compares a
 * name and calls the real function. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent.h"

#define EXPORTED __attribute__((visibility("default")))

/* Before glibc 2.34, dlsym() is in libdl, which a process may not have loaded. A shim built on a newer glibc must
 * still load there, so its reference to dlsym() is weak and names no version. */
#pragma weak dlsym
#if __GLIBC__ == 2 && __GLIBC_MINOR__ >= 34
__asm__(".symver dlsym,dlsym@");
#endif

/* This is what pthread_atfork() calls in glibc, where that name needed libpthread before 2.28.
 * It is weak because musl lacks it, and a missing symbol would stop the program from starting. */
#pragma weak __register_atfork
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *library);

/* These stand in for the real functions until the constructor has found those. An allocator may call getenv() before
 * that, at a time when dlsym(), which allocates, is not safe. */
static char *plain_getenv(const char *name) {
  size_t size = strlen(name);
  for (char **variable = environ; variable && *variable; variable++)
    if (strncmp(*variable, name, size) == 0 && (*variable)[size] == '=') return *variable + size + 1;
  return NULL;
}

static int plain_access(const char *path, int mode) { return (int)syscall(SYS_faccessat, AT_FDCWD, path, mode); }

static int plain_rename(const char *from, const char *to) { return renameat(AT_FDCWD, from, AT_FDCWD, to); }

static int plain_fdatasync(int descriptor) { return (int)syscall(SYS_fdatasync, descriptor); }

static char *(*next_getenv)(const char *) = plain_getenv;
static int (*next_access)(const char *, int) = plain_access;
static int (*next_rename)(const char *, const char *) = plain_rename;
static int (*next_fdatasync)(int) = plain_fdatasync;

__attribute__((constructor)) static void find_real_functions(void) {
  void *found;
  if (!dlsym) return;
  if ((found = dlsym(RTLD_NEXT, "getenv"))) next_getenv = found;
  if ((found = dlsym(RTLD_NEXT, "access"))) next_access = found;
  if ((found = dlsym(RTLD_NEXT, "rename"))) next_rename = found;
  if ((found = dlsym(RTLD_NEXT, "fdatasync"))) next_fdatasync = found;
}

/* A variable whose value the agent chooses, once for each process. */
struct choice {
  const char *verb;
  bool asked;
  size_t size; /* the length of directory; 0 if the agent gave none */
  char directory[768]; /* PoCL's paths hold 1024 bytes */
};

static struct choice pocl = {.verb = "pocl-start"}, cuda = {.verb = "cuda-start"};
static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;

static void after_fork(void) {
  int saved = errno;
  asking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  pocl.asked = cuda.asked = false;
  agent_forget();
  errno = saved;
}

static void ask(struct choice *choice, const char *inherited) {
  static bool watches_forks;
  if (!watches_forks && __register_atfork) watches_forks = __register_atfork(NULL, NULL, after_fork, NULL) == 0;
  agent_call((const char *[]){choice->verb, "path", inherited ? inherited : "", NULL}, choice->directory,
             sizeof choice->directory);
  __atomic_store_n(&choice->size, strlen(choice->directory), __ATOMIC_RELEASE);
  choice->asked = true;
  /* Never closed: the lock tells the agent that this process, or a fork of it, still uses the directory. */
  if (choice == &pocl) flock(move_high(open(pocl.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)), LOCK_SH | LOCK_NB);
}

static bool is_in_cache(const char *path) {
  size_t size = __atomic_load_n(&pocl.size, __ATOMIC_ACQUIRE);
  return size && strncmp(path, pocl.directory, size) == 0 && path[size] == '/';
}

EXPORTED char *getenv(const char *name) {
  struct choice *choice = NULL;
  if (name[0] == 'P' && strcmp(name, "POCL_CACHE_DIR") == 0) choice = &pocl;
  if (name[0] == 'C' && strcmp(name, "CUDA_CACHE_PATH") == 0) choice = &cuda;
  char *inherited = next_getenv(name);
  if (!choice || !next_getenv("JITONCE_INTERNAL_BINARY")) return inherited;
  int saved = errno;
  pthread_mutex_lock(&asking);
  if (!choice->asked) ask(choice, inherited);
  pthread_mutex_unlock(&asking);
  errno = saved;
  return choice->size ? choice->directory : inherited;
}

/* PoCL searches for libdevice by access() as it starts, and takes the first that it finds. If other code in the process
 * finds another, there is no telling which is PoCL's, and this becomes a path that the agent cannot read. */
static const char *libdevice = "";

static void note_libdevice(const char *found) {
  if (!__atomic_load_n(&pocl.size, __ATOMIC_ACQUIRE) || !strstr(found, "/libdevice/libdevice.")) return;
  char *resolved = realpath(found, NULL);
  pthread_mutex_lock(&asking);
  const char *known = libdevice;
  if (resolved && !*known)
    __atomic_store_n(&libdevice, resolved, __ATOMIC_RELEASE);
  else if (!resolved || strcmp(known, resolved) != 0)
    __atomic_store_n(&libdevice, "/several/libdevice", __ATOMIC_RELEASE);
  pthread_mutex_unlock(&asking);
  if (*known) free(resolved);
}

static int find_driver(struct dl_phdr_info *library, size_t size, void *path) {
  (void)size;
  if (!strstr(library->dlpi_name, "/libcuda.so")) return 0;
  *(const char **)path = library->dlpi_name;
  return 1;
}

static void report_access(const char *path) {
  const char *driver = "", *bitcode = __atomic_load_n(&libdevice, __ATOMIC_ACQUIRE);
  dl_iterate_phdr(find_driver, &driver);
  char *resolved = *driver ? realpath(driver, NULL) : NULL;
  if (resolved) driver = resolved;
  agent_call((const char *[]){"pocl-access", "path", path, "driver", driver, "libdevice", bitcode, NULL}, NULL, 0);
  free(resolved);
}

EXPORTED int access(const char *path, int mode) {
  int before = errno, result = next_access(path, mode);
  if (result == 0) {
    note_libdevice(path);
    errno = before;
  }
  if ((result != 0 && errno != ENOENT) || !is_in_cache(path)) return result;
  if (result != 0 || agent_expects_thread()) report_access(path);
  errno = before;
  return next_access(path, mode);
}

/* Each of PoCL's builds begins with a temporary file at the top of its directory, and fails if a cleaner has removed
 * that directory. mkostemps64() is libc's own function, under a name that we do not wrap. */
EXPORTED int mkostemps(char *path, int suffix_size, int flags) {
  int saved = errno;
  if (is_in_cache(path) && next_access(pocl.directory, F_OK) != 0)
    agent_call((const char *[]){"pocl-restore", "path", pocl.directory, NULL}, NULL, 0);
  errno = saved;
  return mkostemps64(path, suffix_size, flags);
}

EXPORTED int mkostemp(char *path, int flags) { return mkostemps(path, 0, flags); }

/* PoCL keeps its results in subdirectories, so a file at the top is a temporary one. */
static bool is_temporary(const char *path) { return is_in_cache(path) && !strchr(path + pocl.size + 1, '/'); }

EXPORTED int rename(const char *from, const char *to) {
  int saved = errno;
  if (is_temporary(to)) {
    /* Every build, even a hit, renames a megabyte of preprocessed headers onto an empty file. ext4 writes a file to
     * disk when it replaces another, so the other is removed first. */
    unlink(to);
    errno = saved;
    return next_rename(from, to);
  }
  int result = next_rename(from, to);
  saved = errno;
  if (result == 0 && is_in_cache(to)) agent_call((const char *[]){"pocl-rename", "path", to, NULL}, NULL, 0);
  errno = saved;
  return result;
}

static bool names_cached_file(int descriptor) {
  char link[32], path[sizeof pocl.directory + 1] = "";
  if (!__atomic_load_n(&pocl.size, __ATOMIC_ACQUIRE)) return false;
  int saved = errno;
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  bool cached = readlink(link, path, sizeof path - 1) > 0 && is_in_cache(path);
  errno = saved;
  return cached;
}

/* The directory ends with the process, so nothing in it need reach the disk. */
EXPORTED int fdatasync(int descriptor) { return names_cached_file(descriptor) ? 0 : next_fdatasync(descriptor); }

/* AddressSanitizer refuses to start behind any preload, though this one wraps nothing that it relies on. */
EXPORTED const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
