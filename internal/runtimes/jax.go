package runtimes

func init() {
	register(Runtime{
		Name:          "jax",
		Gets:          Once,
		Distributions: []string{"jax"},
		Hooks:         map[string]string{"jax._src.compiler": "jax"},
	})
}
