/* lookalikes CASE: 8 seconds that resemble a deadlock of fork or OpenMP. Build: gcc -fopenmp -pthread */
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *nap(void *microseconds) {
  usleep((size_t)microseconds);
  return NULL;
}

static void join_napper(size_t microseconds) {
  volatile char untouched[2048]; /* keeps what earlier calls left on the stack */
  (void)untouched;
  pthread_t thread;
  pthread_create(&thread, NULL, nap, (void *)microseconds);
  pthread_join(thread, NULL);
}

static void slow_handler(void) { join_napper(500000); }

static pthread_t helper;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t started, finished;

static void *compute(void *unused) {
  for (volatile double end = omp_get_wtime() + 8, now = 0; now < end;) now = omp_get_wtime();
  return unused;
}

static void *nap_then_post(void *unused) {
  pthread_mutex_lock(&mutex);
  sem_post(&started);
  sleep(8);
  pthread_mutex_unlock(&mutex);
  sem_post(&finished);
  return unused;
}

static void join_helper(void) { pthread_join(helper, NULL); }
static void take_mutex(void) { pthread_mutex_lock(&mutex); }
static void await_post(void) { sem_wait(&finished); }

static void *hold_omp_lock(void *lock) {
  omp_set_lock(lock);
  sem_post(&started);
  sleep(8);
  omp_unset_lock(lock);
  return NULL;
}

static void fork_and_wait(void) {
  if (fork() == 0) _exit(0);
  wait(NULL);
}

/* The handler waits for a helper that is slow, and not stuck. */
static void fork_behind(void *(*work)(void *), void (*handler)(void)) {
  pthread_create(&helper, NULL, work, NULL);
  if (work == nap_then_post) sem_wait(&started);
  pthread_atfork(handler, NULL, NULL);
  fork_and_wait();
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  sem_init(&started, 0, 0);
  sem_init(&finished, 0, 0);
  if (strcmp(argv[1], "join-after-fork") == 0) {
    fork_and_wait();
    join_napper(8000000);
  } else if (strcmp(argv[1], "slow-handlers") == 0) {
    pthread_atfork(slow_handler, NULL, NULL);
    for (int i = 0; i < 16; i++) fork_and_wait();
  } else if (strcmp(argv[1], "join-computer") == 0) {
    fork_behind(compute, join_helper);
  } else if (strcmp(argv[1], "join-sleeper") == 0) {
    fork_behind(nap_then_post, join_helper);
  } else if (strcmp(argv[1], "busy-mutex") == 0) {
    fork_behind(nap_then_post, take_mutex);
  } else if (strcmp(argv[1], "late-post") == 0) {
    fork_behind(nap_then_post, await_post);
  } else if (strcmp(argv[1], "omp-lock") == 0) {
    if (fork() == 0) {
      omp_lock_t lock;
      omp_init_lock(&lock);
      pthread_create(&helper, NULL, hold_omp_lock, &lock);
      sem_wait(&started);
      omp_set_lock(&lock);
      _exit(0);
    }
    wait(NULL);
  } else if (strcmp(argv[1], "own-team") == 0) {
    if (fork() == 0) {
#pragma omp parallel num_threads(3)
      if (omp_get_thread_num() == 1) sleep(8);
      _exit(0);
    }
    wait(NULL);
  } else {
    return 2;
  }
  return 0;
}
