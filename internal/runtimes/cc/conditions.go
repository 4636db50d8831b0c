package cc

import (
	"iter"
	"slices"
	"strings"
)

// The preprocessor's output names each header that it read, but not those that __has_include only tested for. Yet
// creating or deleting one of those changes the compile. This file finds them in the text of the directives.
//
// It does not evaluate conditions or expand macros. It works out which words could take part in any directive: those
// written there, those in the macros that these name, and those that ## could paste together. If each __has_include
// among them has a plain name as its operand, those names are all that can be tested. Otherwise it says that it is
// unsure, and each hit must run the preprocessor. Every shortcut here must err towards seeing too much.

// conditions is the analysis of one source and its headers.
type conditions struct {
	macros  map[string][]string // for each name, every definition, from the end of the name on
	words   map[string]bool     // that can take part in a directive
	pending []string            // words whose macros are still to be read
	tests   []headerTest
	unsure  bool
}

// A headerTest is an operand of __has_include.
type headerTest struct {
	name string   // in its quotes or brackets
	file location // in which it stands
}

var (
	lineSplice   = lazyPattern(`\\[ \t\f\v]*\n`)
	plainOperand = lazyPattern(`^\s*\(\s*(<[\w./+-]+>|"[^"\\\n]+")\s*\)`)
	// These directives expand no macros. Definitions are taken from the preprocessor's output instead.
	inertDirective = lazyPattern(`^[ \t]*((define|undef|(el)?ifn?def|else|endif|error|warning)\b|include(_next)?[ \t]*[<"])`)

	// GCC before 10 has the forms that end in underscores, and defines the others as macros for them.
	headerOperators = []string{"__has_include", "__has_include_next", "__has_include__", "__has_include_next__"}
	// These consult a file in ways that are left to the preprocessor: #embed, and #pragma GCC dependency.
	otherFileWords = []string{"embed", "__has_embed", "dependency"}
)

func newConditions() *conditions {
	c := &conditions{macros: map[string][]string{}, words: map[string]bool{}}
	for _, digit := range "0123456789" { // which built-in macros such as __LINE__ can supply
		c.reach(string(digit))
	}
	return c
}

// define takes what follows "#define " in the preprocessor's output, which also lists predefined macros and -D flags.
func (c *conditions) define(definition string) {
	end := strings.IndexAny(definition+" ", "( \n")
	name, rest := definition[:end], definition[end:]
	if slices.Contains(headerOperators, name) && strings.TrimSpace(rest) == "(STR) "+name+"__(STR)" {
		return
	}
	c.macros[name] = append(c.macros[name], rest)
	if strings.ContainsFunc(name, func(r rune) bool { return !isWordCharacter(r) }) {
		c.reach(name) // a name outside ASCII has several spellings, so assume that some directive uses it
	}
}

// readFile takes the text of the source or of a header.
func (c *conditions) readFile(file location, text string) {
	// Whether trigraphs count depends on the dialect, and a NUL is either a space or a sign of another encoding.
	if strings.Contains(text, "??=") || strings.Contains(text, "??/") || strings.Contains(text, "\x00") {
		c.unsure = true
	}
	for directive := range directives(text) {
		if !inertDirective().MatchString(directive) {
			c.readWords(directive, &file, nil)
		}
	}
}

// directives yields what follows the # of each directive, and of anything in a comment or a string that looks like one.
func directives(text string) iter.Seq[string] {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	text = strings.ReplaceAll(lineSplice().ReplaceAllLiteralString(text, ""), "%:", "#") + "\n"
	isBlank := func(r rune) bool { return r != '\n' && (r <= ' ' || r > '~') } // byte-order marks and Unicode's spaces too
	return func(yield func(string) bool) {
		for at := range len(text) {
			if text[at] != '#' {
				continue
			}
			before := strings.TrimRightFunc(text[:at], isBlank)
			startsLine := before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(before, "*/")
			if startsLine && !yield(logicalLine(text[at+1:])) {
				return
			}
		}
	}
}

// logicalLine returns the first line of text, and the lines that a comment joins to it.
func logicalLine(text string) string {
	end := 0
	for line := range strings.Lines(text) {
		end += len(line)
		if open := strings.LastIndex(text[:end], "/*"); open < 0 || strings.Contains(text[open+2:end], "*/") {
			break
		}
	}
	return text[:end]
}

// readWords takes a directive in a file, or else the body of a macro with these parameters.
func (c *conditions) readWords(text string, file *location, parameters []string) {
	previous := ""
	for {
		start := strings.IndexFunc(text, isWordCharacter)
		if start < 0 {
			return
		}
		gap, rest := text[:start], strings.TrimLeftFunc(text[start:], isWordCharacter)
		word := text[start : len(text)-len(rest)]
		isExpanded := previous != "defined" || strings.Trim(gap, " \t(") != ""
		if isExpanded && !slices.Contains(parameters, word) {
			c.reach(word)
			if slices.Contains(headerOperators, word) {
				c.readOperand(rest, file, parameters)
			}
		}
		text, previous = rest, word
	}
}

func (c *conditions) readOperand(text string, file *location, parameters []string) {
	match := plainOperand().FindStringSubmatch(text)
	switch {
	case match == nil, slices.ContainsFunc(wordsOf(match[1]), func(w string) bool { return slices.Contains(parameters, w) }):
		c.unsure = true
	case file != nil:
		c.tests = append(c.tests, headerTest{match[1], *file})
	case match[1][0] == '<':
		c.tests = append(c.tests, headerTest{name: match[1]})
	default: // a name in quotes is looked up beside the file that uses the macro, and that could be any
		c.unsure = true
	}
}

func (c *conditions) reach(word string) {
	if !c.words[word] {
		c.words[word], c.pending = true, append(c.pending, word)
	}
}

// finish follows the macros. Call it after every file and definition has been read; tests and unsure are then final.
func (c *conditions) finish() {
	pastes := false
	for len(c.pending) > 0 {
		words := c.pending
		c.pending = nil
		for _, word := range words {
			for _, body := range c.macros[word] {
				parameters := ""
				if strings.HasPrefix(body, "(") {
					parameters, body, _ = strings.Cut(body, ")")
				}
				pastes = pastes || strings.Contains(body, "##") || strings.Contains(body, "%:%:")
				c.readWords(body, nil, wordsOf(parameters))
			}
		}
		if pastes && len(c.pending) == 0 {
			for name := range c.macros {
				if c.canPaste(name) {
					c.reach(name)
				}
			}
		}
	}
	for _, word := range slices.Concat(headerOperators, otherFileWords) {
		c.unsure = c.unsure || (pastes && c.canPaste(word)) || (c.words[word] && slices.Contains(otherFileWords, word))
	}
	// Inside a macro or its arguments, the words between < and > are expanded too.
	for _, test := range c.tests {
		isMacro := func(word string) bool { return c.macros[word] != nil || strings.HasSuffix(word, "__") }
		c.unsure = c.unsure || (test.name[0] == '<' && slices.ContainsFunc(wordsOf(test.name), isMacro))
	}
}

// canPaste reports whether two or more of the words spell name.
func (c *conditions) canPaste(name string) bool {
	spelled := make([]bool, len(name)+1) // for each length, whether words spell that much of name
	spelled[0] = true
	for start := range len(name) {
		for end := start + 1; spelled[start] && end <= len(name); end++ {
			spelled[end] = spelled[end] || (end-start < len(name) && c.words[name[start:end]])
		}
	}
	return spelled[len(name)]
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isWordCharacter(r) })
}

func isWordCharacter(r rune) bool {
	return r == '_' || r == '$' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
