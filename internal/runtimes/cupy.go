package runtimes

func init() {
	cupy := isolated("cupy", "CUPY_CACHE_DIR")
	cupy.Gets, cupy.Note = Once, "before version 14 it gets only isolation"
	cupy.Distributions = []string{"cupy", "cupy-cuda11x", "cupy-cuda12x", "cupy-cuda13x", "cupy-rocm-7-0"}
	cupy.Hooks = map[string]string{"cupy.cuda.compiler": "cupy"}
	register(cupy)
}
