/* A stand-in for the CUDA driver, so that real runtimes compile and load their kernels where there is no GPU.
 *
 * It runs nothing. Its memory is the host's, its linker only joins its inputs, and the calls that it does not know
 * succeed without effect. The macro VERSION is its version, as 12090.
 * The variable STAND_IN_GPU is its compute capability, as 80. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, UNSUPPORTED_PTX_VERSION = 222, NOT_FOUND = 500 };

static char primary_context[1];
static __thread void *context;

#define SUCCEEDS(name) int name(void) { return OK; }
#define GIVES(name, type, value) int name(type *result) { *result = value; return OK; }
#define GIVES_HANDLE(name) GIVES(name, void *, malloc(1))

GIVES(cuDriverGetVersion, int, VERSION)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceGet, int, 0)
GIVES(cuCtxGetDevice, int, 0)
GIVES(cuCtxGetCurrent, void *, context)
GIVES(cuFuncGetAttribute, int, 32)
GIVES(cuKernelGetAttribute, int, 32)
GIVES(cuDeviceTotalMem, size_t, 1 << 30)
GIVES(cuDevicePrimaryCtxRetain, void *, primary_context)
GIVES_HANDLE(cuCtxCreate_v2) GIVES_HANDLE(cuStreamCreate)
GIVES_HANDLE(cuEventCreate) GIVES_HANDLE(cuModuleGetFunction) GIVES_HANDLE(cuModuleLoadData)
GIVES_HANDLE(cuModuleLoadDataEx) GIVES_HANDLE(cuLibraryLoadData) GIVES_HANDLE(cuLibraryGetKernel)
GIVES_HANDLE(cuLibraryGetModule) GIVES_HANDLE(cuKernelGetFunction)

SUCCEEDS(cuInit) SUCCEEDS(cuCtxDestroy_v2) SUCCEEDS(cuCtxEnablePeerAccess) SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuDeviceCanAccessPeer) SUCCEEDS(cuDeviceGetUuid) SUCCEEDS(cuDevicePrimaryCtxRelease)
SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventElapsedTime) SUCCEEDS(cuEventRecord) SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuIpcOpenMemHandle) SUCCEEDS(cuLaunchKernel) SUCCEEDS(cuLinkDestroy) SUCCEEDS(cuMemFreeHost)
SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemHostGetDevicePointer_v2) SUCCEEDS(cuMemHostRegister_v2)
SUCCEEDS(cuMemHostUnregister) SUCCEEDS(cuMemcpy) SUCCEEDS(cuMemcpy3DAsync_v2) SUCCEEDS(cuMemcpyAsync)
SUCCEEDS(cuMemcpyDtoDAsync_v2) SUCCEEDS(cuMemcpyDtoHAsync_v2) SUCCEEDS(cuMemcpyDtoH_v2)
SUCCEEDS(cuMemcpyHtoDAsync_v2) SUCCEEDS(cuMemcpyHtoD_v2) SUCCEEDS(cuMemcpyPeerAsync) SUCCEEDS(cuMemsetD16Async)
SUCCEEDS(cuMemsetD32Async) SUCCEEDS(cuMemsetD8Async) SUCCEEDS(cuModuleUnload) SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuStreamWaitEvent) SUCCEEDS(cuStreamWaitValue32_v2)

int cuCtxSetCurrent(void *given) { context = given; return OK; }
int cuCtxPushCurrent(void *given) { context = given; return OK; }
int cuCtxPopCurrent(void **was) { *was = context; context = NULL; return OK; }
int cuDeviceGetName(char *name, int size) { snprintf(name, size, "stand-in"); return OK; }
int cuGetErrorName(int error, const char **text) { *text = error ? "CUDA_ERROR_STAND_IN" : "CUDA_SUCCESS"; return OK; }
int cuGetErrorString(int error, const char **text) { return cuGetErrorName(error, text); }
int cuMemGetInfo_v2(size_t *free, size_t *total) { *free = *total = 1 << 30; return OK; }
int cuMemAlloc_v2(void **memory, size_t size) { *memory = calloc(1, size); return OK; }
int cuMemAllocManaged(void **memory, size_t size) { return cuMemAlloc_v2(memory, size); }
int cuMemHostAlloc(void **memory, size_t size) { return cuMemAlloc_v2(memory, size); }
int cuModuleGetGlobal_v2(void) { return NOT_FOUND; }

int cuDeviceGetAttribute(int *value, int attribute) {
  enum { WARP_SIZE = 10, MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76 };
  int gpu = getenv("STAND_IN_GPU") ? atoi(getenv("STAND_IN_GPU")) : 80;
  switch (attribute) {
    case MAJOR: *value = gpu / 10; break;
    case MINOR: *value = gpu % 10; break;
    case WARP_SIZE: *value = 32; break;
    case MULTIPROCESSORS: *value = 1; break;
    default: *value = 1024;
  }
  return OK;
}

int cuDeviceComputeCapability(int *major, int *minor) {
  return cuDeviceGetAttribute(major, 75) | cuDeviceGetAttribute(minor, 76);
}

/* Like the driver, it refuses a dialect of PTX that is newer than itself: CUDA 11.2 reads PTX 7.2, and 12.0 reads 8.0.
 * It prints the PTX that it loads to the file STAND_IN_LOADED. */
int cuModuleLoad(void **module, const char *path) {
  int major = 0, minor = 0;
  char line[4096];
  FILE *ptx = fopen(path, "r"), *copy = getenv("STAND_IN_LOADED") ? fopen(getenv("STAND_IN_LOADED"), "w") : NULL;
  while (fgets(line, sizeof line, ptx)) {
    sscanf(line, ".version %d.%d", &major, &minor);
    if (copy) fputs(line, copy);
  }
  fclose(ptx);
  if (copy) fclose(copy);
  *module = malloc(1);
  return (major + 4) * 1000 + minor * 10 > VERSION ? UNSUPPORTED_PTX_VERSION : OK;
}

struct link { char *image; size_t size; FILE *stream; };

int cuLinkCreate_v2(unsigned count, void *options, void *values, struct link **link) {
  *link = calloc(1, sizeof **link);
  (*link)->stream = open_memstream(&(*link)->image, &(*link)->size);
  return OK;
}

int cuLinkAddData_v2(struct link *link, int kind, void *data, size_t size) {
  fwrite(data, 1, size, link->stream);
  return OK;
}

int cuLinkComplete(struct link *link, void **image, size_t *size) {
  fclose(link->stream);
  *image = link->image, *size = link->size;
  return OK;
}

static int succeed(void) { return OK; }

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
  char later[128];
  void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  snprintf(later, sizeof later, "%s_v2", name);
  if (!(*function = dlsym(self, later)) && !(*function = dlsym(self, name))) *function = succeed;
  if (status) *status = OK;
  return OK;
}
