package cc

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var (
	// The assembler reads a file at .incbin and .include, in any letter case. Its macros can build those from pieces.
	assemblerReadsFile = lazyPattern(`\.(?i:incbin|include|macro|irpc?)\b`)

	// A literal, from its opening quote. The preprocessor lets one that is never closed run to the end of the line.
	quotedLiteral = lazyPattern(`^(?:"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?)`)
	escape        = lazyPattern(`\\(?:[0-7]{1,3}|[xou]\{\w+\}|x[[:xdigit:]]+|u\w{4}|U\w{8}|.)`)
)

// lazyPattern compiles an expression at its first use. Every command links this package, and only a miss needs these.
func lazyPattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// stringLiterals returns the values of all the string literals in preprocessed text, joined. The compiler joins only
// neighbours, so whatever text it passes to the assembler is a part of this, however macros cut it into pieces.
func stringLiterals(text string) string {
	var joined strings.Builder
	for at := 0; ; {
		next := strings.IndexAny(text[at:], `"'#`)
		if next < 0 {
			return joined.String()
		}
		at += next
		rest, prefix := text[at:], text[len(strings.TrimRightFunc(text[:at], isWordCharacter)):at]
		switch {
		case rest[0] == '#':
			if (at == 0 || text[at-1] == '\n') && startsWithAny(rest, "# ", "#define ", "#include", "#import") {
				line, _, _ := strings.Cut(rest, "\n") // the preprocessor's own, which the compiler does not see
				at += len(line) - 1
			}
			at++
		case rest[0] == '\'' && !oneOf(prefix, "", "L", "u", "U", "u8") && isInNumber(text[:at]): // as in 1'000
			at++
		case rest[0] == '"' && oneOf(prefix, "R", "LR", "uR", "UR", "u8R"):
			delimiter, body, _ := strings.Cut(rest[1:], "(")
			value, after, _ := strings.Cut(body, ")"+delimiter+`"`)
			joined.WriteString(value)
			at = len(text) - len(after)
		default:
			literal := quotedLiteral().FindString(rest)
			if rest[0] == '"' {
				joined.WriteString(escape().ReplaceAllStringFunc(strings.TrimSuffix(literal[1:], `"`), unescape))
			}
			at += len(literal)
		}
	}
}

// isInNumber reports whether text ends in a number, and not in a word, as it does in `case'x'`.
func isInNumber(text string) bool {
	token := text[len(strings.TrimRightFunc(text, func(r rune) bool { return isWordCharacter(r) || r == '\'' || r == '.' })):]
	return strings.IndexAny(strings.TrimLeft(token, "."), "0123456789") == 0
}

// unescape decodes an escape of C. Control characters all become spaces.
func unescape(sequence string) string {
	letter, base := sequence[1:2], 16
	switch {
	case strings.Contains("abefnrtv", letter):
		return " "
	case strings.Contains("o01234567", letter):
		base = 8
	case !strings.Contains("xuU", letter):
		return sequence[1:]
	}
	value, _ := strconv.ParseUint(strings.Trim(sequence, `\xouU{}`), base, 32)
	if letter == "u" || letter == "U" {
		return string(rune(value))
	}
	return string([]byte{byte(value)})
}
