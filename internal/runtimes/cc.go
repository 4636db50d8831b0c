package runtimes

func init() {
	register(Runtime{Name: "cc", Gets: Once, Note: "for compilers that are called through `jitonce cc`"})
}
