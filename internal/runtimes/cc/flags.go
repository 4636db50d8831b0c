package cc

import (
	"slices"
	"strings"
)

// The flags of GCC and Clang that neither read nor write a file that this package does not know of.

// flagsWithValue take their value in the same word or the next.
func flagsWithValue() []string {
	return []string{
		"-o", "-x", "-I", "-D", "-U", "-L", "-l", "-B", "-MF", "-MT", "-MQ", "-Xlinker", "--param", "--sysroot",
		"-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot",
	}
}

func isSourceExtension(extension string) bool {
	return oneOf(extension, ".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".CPP")
}

func isLinkFlag(flag string) bool {
	return oneOf(flag, "-shared", "-s", "-rdynamic", "-pie", "-no-pie", "-nostdlib", "-nostartfiles", "-nodefaultlibs",
		"-static", "-static-libgcc", "-static-libstdc++", "-shared-libgcc")
}

func isCompileFlag(flag string) bool {
	_, value, _ := strings.Cut(flag, "=")
	switch {
	case startsWithAny(flag, "-Wa,", "-Wp,", "-gsplit-dwarf", "-gen-", "-gcc-", "-mllvm", "-module"):
		return oneOf(flag, "-Wa,--noexecstack") || startsWithAny(flag, "-Wp,-D", "-Wp,-U") && strings.Count(flag, ",") == 1
	case strings.HasSuffix(strings.TrimSuffix(flag, "="+value), "-prefix-map"):
		return true
	case strings.HasPrefix(flag, "-f"):
		return !touchesFiles(flag) && !strings.ContainsAny(value, "/.")
	}
	return startsWithAny(flag, "-O", "-W", "-g", "-m", "-std=", "--std=", "-stdlib=", "--target=") ||
		oneOf(flag, "-w", "-ansi", "-pedantic", "-pedantic-errors", "-pipe", "-pthread", "-nostdinc", "-nostdinc++",
			"-Qunused-arguments")
}

// touchesFiles is true of the -f flags that have further inputs or outputs, or that hide the usual ones.
func touchesFiles(flag string) bool {
	for _, part := range []string{
		"profile", "coverage", "dump", "plugin", "module", "opt-info", "save-", "stack-usage", "callgraph", "report",
		"time-trace", "syntax-only", "branch-probabilities", "preprocessed", "directives-only", "pch-", "deps-",
		"list=", "compare-debug", "offload", "openmp-targets", "diagnostics-format", "-output", "thinlto", "stat",
		"record-", "embed", "xray", "incremental", "rewrite", "input-charset",
	} {
		if strings.Contains(flag, part) {
			return !startsWithAny(flag, "-fno-threadsafe-statics", "-fthreadsafe-statics") &&
				!strings.EqualFold(flag, "-finput-charset=UTF-8")
		}
	}
	return false
}

func recordsPaths(flag string) bool {
	return flag != "-g0" && startsWithAny(flag, "-g", "-fsanitize", "-flto")
}

func linkerFlagTakesText(flag string) bool {
	return oneOf(flag, "-rpath", "--rpath", "-rpath-link", "-soname", "--soname", "-h", "-z", "--exclude-libs")
}

func isHarmlessLinkerFlag(flag string) bool {
	name, _, _ := strings.Cut(flag, "=")
	return linkerFlagTakesText(name) || oneOf(name,
		"-O1", "-O2", "-s", "-S", "-x", "-E", "--as-needed", "--no-as-needed", "--no-undefined", "--gc-sections",
		"--sort-common", "--strip-all", "--strip-debug", "--build-id", "--hash-style", "--export-dynamic",
		"--enable-new-dtags", "--disable-new-dtags", "--allow-shlib-undefined", "--start-group", "--end-group",
		"--whole-archive", "--no-whole-archive", "-Bsymbolic", "-Bsymbolic-functions", "-Bstatic", "-Bdynamic")
}

func oneOf(word string, words ...string) bool { return slices.Contains(words, word) }

func startsWithAny(word string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}

// affectsCompiles is true of the variables that compilers and linkers read, and of those by which wrappers add linker flags.
func affectsCompiles(variable string) bool {
	return oneOf(variable, "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "LD_RUN_PATH",
		"GCC_EXEC_PREFIX", "GCC_COLORS", "SOURCE_DATE_EPOCH", "CCC_OVERRIDE_OPTIONS", "LDEMULATION", "GNUTARGET",
		"LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES",
		"OMPI_LDFLAGS", "OMPI_LIBS", "CRAYPE_LINK_TYPE") || strings.HasPrefix(variable, "NIX_LDFLAGS")
}
