// Package shell spells out commands that work as they are printed.
package shell

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// zsh takes a word that starts with = for the name of a program.
var safe = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Word returns any text as one argument, on one line.
func Word(text string) string {
	if safe.MatchString(text) {
		return text
	}
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return Document(text)
	}
	// A line break would look like a second command. With its quotes in octal too, this is
	// one harmless word even to a shell that lacks the $'' form.
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}

// Document is Word for a text of talward's own, such as a patch, which keeps its lines.
func Document(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// Operand is Word for a name or a path in the last place, where it must not pass for a flag.
func Operand(text string) string {
	if strings.HasPrefix(text, "-") {
		return "-- " + Word(text)
	}
	return Word(text)
}

// Command returns arguments as a shell would need them.
func Command(args ...string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = Word(arg)
	}
	return strings.Join(quoted, " ")
}
