package cc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const stdinName = "-"

// A source is one file to compile.
type source struct {
	path     string
	language string // from -x; empty if the extension decides
}

// A command is a compiler's command line, all of which is understood.
type command struct {
	compiler string
	words    []string // the arguments, without those that name the files written
	keyWords []string // words, with placeholders for the names of sources and objects
	compile  []string // the flags that the preprocessor sees

	sources      []source
	stdin        []byte // the text of the source called -
	objects      []string
	output       string
	depfile      string   // empty without -MD or -MMD
	targets      []string // of the depfile's rule, from -MT
	quotesTarget bool     // -MQ names one
	links        bool
	header       bool // the output is a precompiled header
	native       bool // the flags depend on this CPU
	hasPaths     bool // the output records where the sources are
	// It does so for a sanitizer or for -flto, and not for a debugger alone.
	instrumented bool

	base      base
	pathFlags []pathFlag

	forced      []string // -include and -imacros
	libraries   []string // -l
	libraryDirs []string // -L
	toolDirs    []string // -B

	// Results that are remembered, since a hit may check several entries.
	expanded string
	traced   map[int]string
	isLocal  map[uint64]bool // by device
	buffer   []byte
}

// A pathFlag is a flag that names a directory to search, which may move with the base directory.
type pathFlag struct {
	word        int // the one of keyWords that ends in the value
	name, value string
}

type parser struct {
	command
	language     string
	stopsAt      string // the extension that -c or -S gives
	wantsDepfile bool
	// The last flag was like -Wl,-rpath, whose value comes in the next.
	linkerAwaitsText bool
}

// parse returns an error for any command that is not known to be safe to cache, along with what it has read so far.
func parse(argv []string) (*command, error) {
	p := parser{command: command{compiler: argv[0]}}
	for rest := argv[1:]; len(rest) > 0; {
		used, err := p.take(rest)
		if err != nil {
			return &p.command, err
		}
		rest = rest[used:]
	}
	return &p.command, p.finish()
}

func (p *parser) take(words []string) (used int, err error) {
	word := words[0]
	if word == stdinName || !strings.HasPrefix(word, "-") {
		return 1, p.input(word)
	}
	for _, name := range flagsWithValue() {
		if word == name && len(words) > 1 {
			return 2, p.valued(name, words[1], words[:2])
		}
		if value, joined := strings.CutPrefix(word, name); joined && value != "" {
			return 1, p.valued(name, value, words[:1])
		}
	}
	return 1, p.flag(word)
}

func (p *parser) keep(words ...string) {
	p.words, p.keyWords = append(p.words, words...), append(p.keyWords, words...)
}

func (p *parser) input(path string) error {
	extension := filepath.Ext(path)
	switch {
	case strings.HasPrefix(path, "@"):
		return errors.New("it reads flags from a file")
	case p.language != "" || isSourceExtension(extension):
		p.sources = append(p.sources, source{path, p.language})
		p.header = p.header || strings.HasSuffix(p.language, "-header")
		p.words, p.keyWords = append(p.words, path), append(p.keyWords, p.placeholder(path))
	case extension == ".o":
		p.objects = append(p.objects, path)
		p.words, p.keyWords = append(p.words, path), append(p.keyWords, "<object>")
	case libraryName(path) != "" || extension == ".so" || extension == ".a":
		p.keep(path)
		p.libraries = append(p.libraries, "="+path)
	default:
		return fmt.Errorf("%s is not C, C++, an object or a library", path)
	}
	return nil
}

func (p *parser) placeholder(path string) string {
	if path == stdinName {
		return path
	} else if p.language != "" {
		return "<source>"
	}
	return "<source" + filepath.Ext(path) + ">"
}

func (p *parser) valued(name, value string, words []string) error {
	if value == "" || strings.HasPrefix(value, "-") && name != "-Xlinker" {
		return unknownFlag(strings.Join(words, " "))
	}
	switch name {
	case "-o":
		if p.output != "" || len(words) == 1 && !strings.ContainsAny(value, "./") { // such as Intel's -openmp
			return unknownFlag(words[0])
		}
		p.output = value
		return nil
	case "-MF":
		p.depfile = value
		return nil
	case "-MT":
		p.targets = append(p.targets, value)
		return nil
	case "-MQ":
		p.quotesTarget = true
	case "-x":
		if !slices.Contains([]string{"none", "c", "c++", "c-header", "c++-header"}, value) {
			return fmt.Errorf("its language is %s", value)
		}
		p.language = strings.TrimPrefix(value, "none")
	case "-l":
		p.libraries = append(p.libraries, value)
	case "-L":
		p.libraryDirs = append(p.libraryDirs, value)
	case "-Xlinker":
		return p.linkerFlags(words, []string{value})
	case "-B":
		p.toolDirs = append(p.toolDirs, value)
		p.compile = append(p.compile, words...)
	case "-include", "-imacros":
		p.forced = append(p.forced, value)
		fallthrough
	default:
		p.compile = append(p.compile, words...)
	}
	p.keep(words...)
	if oneOf(name, "-I", "-L", "-isystem", "-iquote", "-idirafter") {
		p.pathFlags = append(p.pathFlags, pathFlag{len(p.keyWords) - 1, name, value})
	}
	return nil
}

func (p *parser) flag(word string) error {
	if list, ok := strings.CutPrefix(word, "-Wl,"); ok {
		return p.linkerFlags([]string{word}, strings.Split(list, ","))
	}
	switch {
	case word == "-S":
		p.stopsAt = ".s"
	case word == "-c":
		if p.stopsAt == "" {
			p.stopsAt = ".o"
		}
	case word == "-MD" || word == "-MMD":
		p.wantsDepfile = true
	case word == "-MP" || isLinkFlag(word):
	case isCompileFlag(word):
		p.compile = append(p.compile, word)
		p.native = p.native || strings.Contains(word, "=native")
		p.hasPaths = p.hasPaths || recordsPaths(word)
		p.instrumented = p.instrumented || recordsPaths(word) && !strings.HasPrefix(word, "-g")
	default:
		return unknownFlag(word)
	}
	p.keep(word)
	return nil
}

func (p *parser) linkerFlags(words, flags []string) error {
	awaits := false
	for i := 0; i < len(flags); i++ {
		flag := flags[i]
		switch {
		case i == 0 && p.linkerAwaitsText:
		case linkerFlagTakesText(flag):
			awaits = i == len(flags)-1
			i++
		case len(flag) > 2 && strings.HasPrefix(flag, "-L"):
			p.libraryDirs = append(p.libraryDirs, flag[2:])
		case len(flag) > 2 && strings.HasPrefix(flag, "-l"):
			p.libraries = append(p.libraries, flag[2:])
		case !isHarmlessLinkerFlag(flag):
			return unknownFlag("the linker's " + flag)
		}
	}
	p.linkerAwaitsText = awaits
	p.keep(words...)
	return nil
}

func (p *parser) finish() error {
	p.links = p.stopsAt == "" && !p.header
	p.hasPaths = p.hasPaths || p.header
	single := len(p.sources) == 1
	switch {
	case os.Getenv("DEPENDENCIES_OUTPUT") != "" || os.Getenv("SUNPRO_DEPENDENCIES") != "":
		return errors.New("a variable asks for a dependency file")
	case p.linkerAwaitsText:
		return errors.New("a linker flag lacks its value")
	case len(p.sources)+len(p.objects) == 0:
		return errors.New("it has no input")
	case !p.links && (!single || len(p.objects) > 0):
		return errors.New("it has several inputs, and does not link them")
	case p.wantsDepfile && (!single || p.output == ""), (p.depfile != "" || p.targets != nil) && !p.wantsDepfile,
		p.targets != nil && p.quotesTarget:
		return errors.New("its dependency file is unusual")
	case p.header && p.output == "":
		return errors.New("it names no output")
	case p.output == "" && p.links:
		p.output = "a.out"
	case p.output == "":
		p.output = withExtension(filepath.Base(p.sources[0].path), p.stopsAt)
	}
	if p.wantsDepfile && p.depfile == "" {
		p.depfile = withExtension(p.output, ".d")
	}
	return nil
}

func (c *command) readsStdin() bool {
	return slices.ContainsFunc(c.sources, func(s source) bool { return s.path == stdinName })
}

func withExtension(path, extension string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + extension
}

func unknownFlag(flag string) error { return fmt.Errorf("%s is not known to be safe to cache", flag) }
