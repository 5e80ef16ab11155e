// Package view prints results and progress: as text for people, as JSON for
// programs, and as Markdown for pull requests. Nothing else in talward prints.
package view

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/base/shell"
)

// Format is a value of -o.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
)

// View writes to one stream.
type View struct {
	out    io.Writer
	format Format
	color  bool
	// Secrets are masked in every message.
	Secrets *redact.Set
	// Commands completes the talward commands that are printed.
	Commands Commands
	// Accepted silences warnings and notes.
	Accepted finding.Accepted
	// Verbose shows lists, hashes and groups of nodes in full, as JSON always does.
	Verbose bool
	// shortened says that something has been left out, and the reader has yet to be told how to see it.
	shortened bool
	err       error
}

// New returns a view that uses colour if out is a terminal and NO_COLOR is not set.
func New(out io.Writer, format Format) *View {
	return &View{out: out, format: format, color: format == Text && isLive(out) && os.Getenv("NO_COLOR") == ""}
}

// Redirect has the view write to another stream from now on.
func (v *View) Redirect(out io.Writer) { v.out, v.color = out, New(out, v.format).color }

// Err returns the first error met in writing.
func (v *View) Err() error { return v.err }

// IsTerminal reports whether a stream is one.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func isLive(out io.Writer) bool { return IsTerminal(out) && os.Getenv("TERM") != "dumb" }

func (v *View) printf(format string, args ...any) {
	if _, err := fmt.Fprintf(v.out, format, args...); v.err == nil {
		v.err = err
	}
}

// Line prints a line of plain text.
func (v *View) Line(format string, args ...any) {
	v.printf("%s\n", printable(v.Secrets.Scrub(fmt.Sprintf(format, args...))))
}

// Object prints a value as JSON.
func (v *View) Object(value any) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); v.err == nil {
		v.err = err
	}
	// The encoder escapes only some of what drives a terminal.
	rest := text.String()
	for i := strings.IndexFunc(rest, isControl); i >= 0; i = strings.IndexFunc(rest, isControl) {
		r, size := utf8.DecodeRuneInString(rest[i:])
		v.printf(`%s\u%04x`, rest[:i], r)
		rest = rest[i+size:]
	}
	v.printf("%s", rest)
}

type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (v *View) paint(s style, text string) string {
	if !v.color || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func isControl(r rune) bool {
	return r != '\n' && unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable keeps text from files and nodes from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if isControl(r) {
			return utf8.RuneError
		}
		return r
	}, text)
}

func oneLine(text string) string { return printable(strings.ReplaceAll(text, "\n", " ")) }

var (
	markdownSpecial = regexp.MustCompile("[\\\\`*_\\[\\]<>|#&~@!$]")
	// These would start a list, where the text starts a line.
	markdownItem = regexp.MustCompile(`^(\s*)(?:(\d+)([.)])|([-+]))(\s|$)`)
)

// escape makes text literal in Markdown, on one line.
func escape(text string) string {
	return markdownItem.ReplaceAllString(markdownSpecial.ReplaceAllString(oneLine(text), `\$0`), `$1$2\$3$4$5`)
}

// literal makes text fit for one line of the view's format.
func (v *View) literal(text string) string {
	if v.format == Markdown {
		return escape(text)
	}
	return oneLine(text)
}

// fenced returns a code block that its text cannot end.
func fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + printable(strings.TrimSuffix(text, "\n")) + "\n" + fence + "\n"
}

// Command returns arguments as a shell would need them.
func Command(args ...string) string { return shell.Command(args...) }

// Count returns a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

type cell struct {
	text  string
	style style
}

// table prints rows in columns. In Markdown the first row is the header.
func (v *View) table(indent string, rows [][]cell) {
	var widths []int
	for _, row := range rows {
		for i, c := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			// One long value should not push every other row to the right.
			if width := utf8.RuneCountInString(c.text); width <= 72 {
				widths[i] = max(widths[i], width)
			}
		}
	}
	for r, row := range rows {
		var line strings.Builder
		for i, c := range row {
			if v.format == Markdown {
				line.WriteString("| " + escape(c.text) + " ")
			} else if widths[i] > 0 || c.text != "" {
				line.WriteString(v.paint(c.style, oneLine(c.text)) + strings.Repeat(" ", max(widths[i]-utf8.RuneCountInString(c.text), 0)+2))
			}
		}
		if v.format != Markdown {
			v.printf("%s%s\n", indent, strings.TrimRight(line.String(), " "))
			continue
		}
		v.printf("%s|\n", line.String())
		if r == 0 {
			v.printf("%s|\n", strings.Repeat("|---", len(row)))
		}
	}
}
