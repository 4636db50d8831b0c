/* atfork_cases CASE: other deadlocks of a fork handler with a worker. Build: cc -pthread */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

static pthread_t worker;
static pthread_mutex_t forkers = PTHREAD_MUTEX_INITIALIZER, workers = PTHREAD_MUTEX_INITIALIZER;
static sem_t started, finished;
static const char *how;

static void *work(void *unused) {
  pthread_mutex_lock(&workers);
  sem_post(&started);
  if (strcmp(how, "join-poller") == 0)
    while (pthread_mutex_trylock(&forkers) != 0) usleep(1000);
  else
    pthread_mutex_lock(&forkers);
  sem_post(&finished);
  return unused;
}

static void *bystander(void *unused) {
  for (;;) sleep(1);
  return unused;
}

static void prepare(void) {
  if (strcmp(how, "lock-order") == 0)
    pthread_mutex_lock(&workers);
  else if (strcmp(how, "never-posted") == 0)
    sem_wait(&finished);
  else
    pthread_join(worker, NULL);
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  how = argv[1];
  sem_init(&started, 0, 0);
  sem_init(&finished, 0, 0);
  /* A semaphore has no owner, so there a bystander could be the one to post it. */
  if (strcmp(how, "never-posted") != 0) pthread_create(&(pthread_t){0}, NULL, bystander, NULL);
  pthread_mutex_lock(&forkers);
  pthread_create(&worker, NULL, work, NULL);
  sem_wait(&started);
  pthread_atfork(prepare, NULL, NULL);
  return fork() < 0;
}
