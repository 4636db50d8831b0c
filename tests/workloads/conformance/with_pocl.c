/* Keeps to contract.py. Build: cc -rdynamic -DCOMPILING='"PATH"' with_pocl.c -lOpenCL -ldl */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_device_id device;
static cl_context context;

static void must(int failed, const char *step) {
  if (failed) {
    fprintf(stderr, "%s failed with %d\n", step, failed);
    exit(2);
  }
}

/* PoCL ends each real compile by renaming its product into place. */
int rename(const char *from, const char *to) {
  const char *name = strrchr(to, '/');
  if (name && strcmp(name, "/program.bc") == 0) must(system("'" COMPILING "' bitcode"), "report");
  if (name && strcmp(name, "/triple.so") == 0) must(system("'" COMPILING "' library"), "report");
  int (*next)(const char *, const char *) = dlsym(RTLD_NEXT, "rename");
  return next(from, to);
}

static cl_program build(const char *source) {
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  return clBuildProgram(program, 1, &device, "", NULL, NULL) == CL_SUCCESS ? program : NULL;
}

int main(int argc, char **argv) {
  cl_platform_id platform;
  must(clGetPlatformIDs(1, &platform, NULL), "find platform");
  must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "find device");
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  if (argc > 1 && strcmp(argv[1], "broken") == 0 && !build("kernel void broken() { nonsense; }"))
    fputs("refused\n", stderr);

  cl_program program = build("kernel void triple(global int *out) { *out = 3 * *out + 1; }");
  must(!program, "build");
  int value = 4;
  size_t items = 1;
  cl_kernel kernel = clCreateKernel(program, "triple", NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  must(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "set argument");
  must(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL), "launch");
  must(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL), "read");
  printf("%d\n", value);
  return 0;
}
