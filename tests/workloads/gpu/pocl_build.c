/* Builds one OpenCL program for the first GPU. It calls a function that PoCL takes from libdevice. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>

int main(void) {
  const char *source = "kernel void k(global float *out) { out[0] = tanh(out[0]); }";
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL)) return 2;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  puts(clBuildProgram(program, 1, &device, "", NULL, NULL) == CL_SUCCESS ? "built" : "refused");
  return 0;
}
