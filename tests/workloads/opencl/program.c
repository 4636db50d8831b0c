/* Builds one OpenCL program whose kernel is `k(global int *out)`, runs it and prints the result and the build log.
 * Build: cc program.c -o program -lOpenCL
 *
 *   program SOURCE              build from source
 *   program SOURCE save FILE    and write the program's binary to FILE
 *   program - load FILE         build from that binary
 *   program SOURCE stay         stay alive afterwards, spinning as at an MPI barrier */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

static unsigned char binary[1 << 22], *binaries[] = {binary};
static char log_text[1 << 14];

static cl_int run(cl_context context, cl_device_id device, cl_program program, int *out) {
  size_t one = 1;
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof *out, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "k", NULL);
  return clSetKernelArg(kernel, 0, sizeof buffer, &buffer) ||
         clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL) ||
         clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof *out, out, 0, NULL, NULL);
}

int main(int argc, const char **argv) {
  const char *action = argc > 2 ? argv[2] : "";
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL)) return 2;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_program program;
  size_t size;
  if (strcmp(action, "load") == 0) {
    size = fread(binary, 1, sizeof binary, fopen(argv[3], "rb"));
    program = clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)binaries, NULL, NULL);
  } else {
    program = clCreateProgramWithSource(context, 1, &argv[1], NULL, NULL);
  }
  int out = 0;
  if (clBuildProgram(program, 1, &device, "", NULL, NULL) != CL_SUCCESS)
    puts("refused");
  else if (run(context, device, program, &out) == 0)
    printf("%d\n", out);
  else
    return 2;
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log_text, log_text, NULL);
  fputs(log_text, stdout);
  fflush(stdout);
  if (strcmp(action, "save") == 0) {
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    if (size > sizeof binary || clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binaries, binaries, NULL)) return 2;
    fwrite(binary, 1, size, fopen(argv[3], "wb"));
  }
  while (strcmp(action, "stay") == 0) continue;
  return 0;
}
