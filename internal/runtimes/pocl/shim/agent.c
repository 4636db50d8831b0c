#include "agent.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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

#define PROTOCOL "1"

enum { LINES = 64, MAX_FAILURES = 3, FRAME_SIZE = 16384, SILENCE_MS = 30000, SLICE_MS = 2000, HIGH_DESCRIPTOR = 200 };

/* A thread keeps its line from a miss to the end of the compile, so that no wait holds up another thread's put. */
struct line {
  int thread;
  int descriptor;
  ino_t inode; /* 0 without a connection */
};

struct frame {
  uint32_t head_size, body_size;
  char head[FRAME_SIZE];
};

static struct line lines[LINES];
static int failures;
static uint64_t warned;

static bool has_given_up(void) { return __atomic_load_n(&failures, __ATOMIC_RELAXED) >= MAX_FAILURES; }

static int thread_id(void) { return (int)syscall(SYS_gettid); }

/* Not fstat(), whose symbol is newer than glibc 2.17. */
static ino_t inode_of(int descriptor) {
  struct stat status;
  return syscall(SYS_fstat, descriptor, &status) == 0 ? status.st_ino : 0;
}

/* False too if the program closed our descriptor, whose number may now be a file of its own. */
static bool is_open(const struct line *line) { return line->inode && inode_of(line->descriptor) == line->inode; }

static void hang_up(struct line *line) {
  if (is_open(line)) close(line->descriptor);
  line->inode = 0;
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

/* A busy agent sends a frame every second, so a long silence means that it has stopped. */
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
    /* In slices, so that neither a profiler's signals nor a suspension of the job upset the count. */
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

/* `jitonce attach` hands its stdin to the agent, starting one if need be. No fork handler runs. */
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

static void adopt(struct line *line, int descriptor) {
  line->descriptor = move_high(descriptor);
  line->inode = inode_of(line->descriptor);
}

static bool attach(struct line *line, struct frame *greeting) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return false;
  adopt(line, ends[0]);
  int theirs = move_high(ends[1]);
  /* `jitonce attach` may leave a new agent behind, which a subreaper would adopt as a child that it never started. */
  int is_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper, 0, 0, 0);
  if (is_subreaper) prctl(PR_SET_CHILD_SUBREAPER, 0L, 0, 0, 0);
  pid_t helper = spawn_attach(theirs);
  close(theirs);
  bool answered = helper > 0 && receive(line->descriptor, greeting);
  while (helper > 0 && waitpid(helper, NULL, answered ? 0 : WNOHANG) < 0 && errno == EINTR) continue;
  if (is_subreaper) prctl(PR_SET_CHILD_SUBREAPER, 1L, 0, 0, 0);
  if (answered && strcmp(greeting->head, "ready") != 0) { /* it has said why */
    __atomic_store_n(&failures, MAX_FAILURES, __ATOMIC_RELAXED);
    hang_up(line);
  }
  return answered;
}

/* Leaves head_size beyond the frame's end if the words do not fit. */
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

static struct line *own_line(int thread) {
  for (struct line *line = lines; line < lines + LINES; line++)
    if (__atomic_load_n(&line->thread, __ATOMIC_ACQUIRE) == thread) return line;
  return NULL;
}

static struct line *take_line(void) {
  int thread = thread_id();
  struct line *own = own_line(thread);
  for (struct line *line = lines; !own && line < lines + LINES; line++)
    if (__sync_bool_compare_and_swap(&line->thread, 0, thread)) own = line;
  return own;
}

static bool ask(struct line *line, const char *const *words, struct frame *frame) {
  if (!is_open(line) && has_given_up()) return false;
  if (is_open(line) || attach(line, frame)) {
    if (!line->inode) return false;
    if (exchange(line->descriptor, words, frame)) return true;
  }
  hang_up(line);
  __atomic_add_fetch(&failures, 1, __ATOMIC_RELAXED);
  warn_once("agent", "lost the agent; some OpenCL kernels are compiled privately. Try `jitonce doctor`");
  return false;
}

void agent_call(const char *const *words, char *directory, size_t size) {
  struct frame *frame = malloc(sizeof *frame); /* the caller's stack may be small */
  struct line *line = frame ? take_line() : NULL;
  if (line) {
    bool answered = ask(line, words, frame);
    if (answered && directory && strlen(field(frame, "directory")) < size) strcpy(directory, field(frame, "directory"));
    if (!answered || !*field(frame, "compiling")) __atomic_store_n(&line->thread, 0, __ATOMIC_RELEASE);
  }
  free(frame);
}

bool agent_expects_thread(void) { return own_line(thread_id()) != NULL; }

void agent_forget(void) {
  for (struct line *line = lines; line < lines + LINES; line++) {
    hang_up(line);
    line->thread = 0;
  }
}
