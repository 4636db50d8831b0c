/* lookalikes CASE: 8 seconds that resemble a deadlock of fork or OpenMP. Build: gcc -fopenmp -pthread */
#include <omp.h>
#include <pthread.h>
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

static void fork_and_wait(void) {
  if (fork() == 0) _exit(0);
  wait(NULL);
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "join-after-fork") == 0) {
    fork_and_wait();
    join_napper(8000000);
  } else if (strcmp(argv[1], "slow-handlers") == 0) {
    pthread_atfork(slow_handler, NULL, NULL);
    for (int i = 0; i < 16; i++) fork_and_wait();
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
