/* interrupted COMMAND: builds and runs two kernels, and prints their results. It runs the shell command before each
 * build and before each launch, which is when PoCL compiles. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
  cl_platform_id platform;
  cl_device_id device;
  if (count != 2 || clGetPlatformIDs(1, &platform, NULL)) return 2;
  if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL)) return 2;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(int), NULL, NULL);
  for (int number = 0; number < 2; number++) {
    char text[80];
    const char *source = text;
    size_t one = 1;
    int result = -1;
    snprintf(text, sizeof text, "kernel void k(global int *out) { *out = %d; }", number);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (system(arguments[1]) || clBuildProgram(program, 1, &device, "", NULL, NULL) || system(arguments[1])) return 1;
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL);
    printf("%d ", result);
  }
  return 0;
}
