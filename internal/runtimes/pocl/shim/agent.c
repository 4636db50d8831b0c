#include "agent.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PROTOCOL "2"

enum { MAX_CONNECTIONS = 64, MAX_FAILURES = 3, FRAME_SIZE = 16384, HIGH_DESCRIPTOR = 200 };
enum { SILENCE_MS = 30000, SLICE_MS = 2000 };

/* A connection serves one request at a time. A thread keeps its own from a miss to the end of the compile, so that
 * its result is never held up behind another thread's wait. */
struct connection {
  int thread; /* the one that has it, or 0 */
  int descriptor;
  ino_t inode; /* of the socket; 0 while there is none */
};

struct frame {
  uint32_t head_size, body_size;
  char head[FRAME_SIZE];
};

static struct connection connections[MAX_CONNECTIONS];
static pthread_mutex_t attaching = PTHREAD_MUTEX_INITIALIZER; /* guards the process's subreaper flag */
static int failures;
static uint64_t warned; /* a bit for each cause, chosen by its hash */

static bool has_given_up(void) { return __atomic_load_n(&failures, __ATOMIC_RELAXED) >= MAX_FAILURES; }

static int thread_id(void) { return (int)syscall(SYS_gettid); }

/* This makes the system call itself, since glibc 2.17 has no symbol called fstat. */
static ino_t inode_of(int descriptor) {
  struct stat status;
  return syscall(SYS_fstat, descriptor, &status) == 0 ? status.st_ino : 0;
}

/* False too if the program closed our descriptor, whose number may now be a file of its own. */
static bool is_open(const struct connection *connection) {
  return connection->inode && inode_of(connection->descriptor) == connection->inode;
}

static void hang_up(struct connection *connection) {
  if (is_open(connection)) close(connection->descriptor);
  connection->inode = 0;
}

static void say(const char *text) {
  struct iovec parts[] = {{"jitonce: ", 9}, {(char *)text, strlen(text)}, {"\n", 1}};
  if (writev(STDERR_FILENO, parts, 3) < 0) return;
}

static void warn_once(const char *cause, const char *text) {
  unsigned hash = 0;
  while (*cause) hash = hash * 31 + (unsigned char)*cause++;
  uint64_t bit = (uint64_t)1 << hash % 64;
  if (!(__atomic_fetch_or(&warned, bit, __ATOMIC_RELAXED) & bit)) say(text);
}

int move_high(int descriptor) {
  int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
  if (moved < 0) moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

static int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Sends or receives all the bytes. A busy agent sends a frame every second, so a long silence means that it has
 * stopped, and the shim then gives it up for good. */
static bool transfer(int descriptor, void *data, size_t size, short direction) {
  for (int quiet_ms = 0; size > 0;) {
    ssize_t count = direction == POLLOUT ? send(descriptor, data, size, MSG_NOSIGNAL | MSG_DONTWAIT)
                                         : recv(descriptor, data, size, MSG_DONTWAIT);
    if (count > 0) {
      data = (char *)data + count;
      size -= (size_t)count;
      continue;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) return false;
    /* The wait is counted in slices, each for at most its own length. A profiler's signals then cannot restart the
     * count, and a suspension of the whole job is not taken for the agent's silence. */
    struct pollfd wanted = {descriptor, direction, 0};
    int64_t began = now_ms();
    poll(&wanted, 1, SLICE_MS);
    int64_t slept = now_ms() - began;
    quiet_ms += slept < SLICE_MS ? (int)slept : SLICE_MS;
    if (quiet_ms > SILENCE_MS) {
      __atomic_store_n(&failures, MAX_FAILURES, __ATOMIC_RELAXED);
      return false;
    }
  }
  return true;
}

static const char *next_word(const char *word) { return word + strlen(word) + 1; }

static const char *field(const struct frame *frame, const char *name) {
  const char *end = frame->head + frame->head_size;
  for (const char *word = next_word(frame->head); word < end && next_word(word) < end;) {
    const char *value = next_word(word);
    if (strcmp(word, name) == 0) return value;
    word = next_word(value);
  }
  return "";
}

static bool send_head(int descriptor, struct frame *frame) {
  return transfer(descriptor, frame, offsetof(struct frame, head) + frame->head_size, POLLOUT);
}

/* Reads frames, printing the messages among them, until one is a reply. */
static bool receive(int descriptor, struct frame *frame) {
  for (;;) {
    if (!transfer(descriptor, frame, offsetof(struct frame, head), POLLIN)) return false;
    if (frame->head_size >= FRAME_SIZE || frame->body_size != 0) return false;
    if (!transfer(descriptor, frame->head, frame->head_size, POLLIN)) return false;
    frame->head[frame->head_size] = 0;
    if (strcmp(frame->head, "say") == 0)
      say(field(frame, "text"));
    else if (strcmp(frame->head, "warn") == 0)
      warn_once(field(frame, "cause"), field(frame, "text"));
    else if (strcmp(frame->head, "wait") != 0)
      return true;
  }
}

/* `jitonce attach` hands its stdin to the agent, starting one if need be.
 * It is spawned and not forked, so that none of the program's fork handlers run. */
static pid_t spawn_attach(int descriptor) {
  const char *binary = getenv("JITONCE_INTERNAL_BINARY");
  char *arguments[] = {"jitonce", "attach", PROTOCOL, NULL};
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  pid_t pid = -1;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_USEVFORK); /* before glibc 2.24 the default is to fork */
  if (!binary || posix_spawn_file_actions_adddup2(&actions, descriptor, STDIN_FILENO) != 0 ||
      posix_spawn(&pid, binary, &actions, &attributes, arguments, environ) != 0)
    pid = -1;
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return pid;
}

static bool attach(struct connection *connection, struct frame *greeting) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return false;
  connection->descriptor = move_high(ends[0]);
  connection->inode = inode_of(connection->descriptor);
  int theirs = move_high(ends[1]);
  /* `jitonce attach` may leave a new agent behind, which a subreaper would adopt as a child that it never started. */
  int is_subreaper = 0;
  pthread_mutex_lock(&attaching);
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper, 0, 0, 0);
  if (is_subreaper) prctl(PR_SET_CHILD_SUBREAPER, 0L, 0, 0, 0);
  pid_t helper = spawn_attach(theirs);
  close(theirs);
  bool answered = helper > 0 && receive(connection->descriptor, greeting);
  while (helper > 0 && waitpid(helper, NULL, answered ? 0 : WNOHANG) < 0 && errno == EINTR) continue;
  if (is_subreaper) prctl(PR_SET_CHILD_SUBREAPER, 1L, 0, 0, 0);
  pthread_mutex_unlock(&attaching);
  if (answered && strcmp(greeting->head, "ready") != 0) { /* There is no agent, and attach has said why. */
    __atomic_store_n(&failures, MAX_FAILURES, __ATOMIC_RELAXED);
    hang_up(connection);
  }
  return answered;
}

/* Adds a word to the head. If it does not fit, head_size ends up beyond FRAME_SIZE, and exchange() then fails. */
static void add(struct frame *frame, const char *word, size_t size) {
  if (frame->head_size + size < FRAME_SIZE) {
    memcpy(frame->head + frame->head_size, word, size);
    frame->head[frame->head_size + size] = 0;
  }
  frame->head_size += (uint32_t)size + 1;
}

static void add_number(struct frame *frame, const char *name, int number) {
  char digits[12], *first = digits + sizeof digits;
  do *--first = (char)('0' + number % 10);
  while (number /= 10);
  add(frame, name, strlen(name));
  add(frame, first, (size_t)(digits + sizeof digits - first));
}

static bool exchange(int descriptor, const char *const *words, struct frame *frame) {
  frame->head_size = frame->body_size = 0;
  for (; *words; words++) add(frame, *words, strlen(*words));
  add_number(frame, "thread", thread_id());
  for (char **variable = environ; variable && *variable; variable++) {
    const char *equals = strncmp(*variable, "POCL_", 5) == 0 ? strchr(*variable, '=') : NULL;
    if (equals) {
      add(frame, *variable, (size_t)(equals - *variable));
      add(frame, equals + 1, strlen(equals + 1));
    }
  }
  return frame->head_size <= FRAME_SIZE && send_head(descriptor, frame) && receive(descriptor, frame);
}

static struct connection *own_connection(int thread) {
  for (struct connection *connection = connections; connection < connections + MAX_CONNECTIONS; connection++)
    if (__atomic_load_n(&connection->thread, __ATOMIC_ACQUIRE) == thread) return connection;
  return NULL;
}

static struct connection *take_connection(void) {
  int thread = thread_id();
  struct connection *own = own_connection(thread);
  for (struct connection *connection = connections; !own && connection < connections + MAX_CONNECTIONS; connection++)
    if (__sync_bool_compare_and_swap(&connection->thread, 0, thread)) own = connection;
  return own;
}

static bool ask(struct connection *connection, const char *const *words, struct frame *frame) {
  if (!is_open(connection) && has_given_up()) return false;
  if (is_open(connection) || attach(connection, frame)) {
    if (!connection->inode) return false;
    if (exchange(connection->descriptor, words, frame)) return true;
  }
  hang_up(connection);
  __atomic_add_fetch(&failures, 1, __ATOMIC_RELAXED);
  warn_once("agent", "lost the agent; some OpenCL kernels are compiled privately. Try `jitonce doctor`");
  return false;
}

void agent_call(const char *const *words, char *directory, size_t size) {
  struct frame *frame = malloc(sizeof *frame); /* the caller's stack may be small */
  struct connection *connection = frame ? take_connection() : NULL;
  if (connection) {
    bool answered = ask(connection, words, frame);
    const char *given = answered ? field(frame, "directory") : "";
    if (directory && *given && strlen(given) < size) strcpy(directory, given);
    if (!answered || !*field(frame, "compiling")) __atomic_store_n(&connection->thread, 0, __ATOMIC_RELEASE);
  }
  free(frame);
}

bool agent_expects_thread(void) { return own_connection(thread_id()) != NULL; }

void agent_forget(void) {
  attaching = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  for (struct connection *connection = connections; connection < connections + MAX_CONNECTIONS; connection++) {
    hang_up(connection);
    connection->thread = 0;
  }
}
