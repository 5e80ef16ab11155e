package yamlfile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/talward/talward/internal/base/finding"
)

func TestEveryWayOfSavingGivesTheSameText(t *testing.T) {
	const clean = "a: é\nb: |\n  x\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, saved := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":              "\uFEFF" + clean,
		"no final newline": strings.TrimSuffix(clean, "\n"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
	} {
		if got, err := Normalize("f", []byte(saved)); err != nil || string(got) != clean {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadFilesAreRefusedWithTheirLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for name, c := range map[string]struct {
		text string
		code finding.Code
		line int
		says string
	}{
		"Latin-1":        {"a: 1\nb: caf\xe9\n", finding.FileUnreadable, 2, "UTF-8"},
		"bare UTF-16":    {"a\x00:\x00 \x001\x00", finding.FileUnreadable, 1, "UTF-8"},
		"duplicate key":  {"a: 1\nb: 2\na: 3\n", finding.Duplicate, 3, "line 1"},
		"tab":            {"a:\n\tb: 1\n", finding.Syntax, 2, "tab"},
		"unknown anchor": {"a: 1\npassword: *hunter2\n", finding.Syntax, 2, "quotes"},
		"fence":          {"```yaml\na: 1\n```\n", finding.Syntax, 1, "Markdown"},
		"pasted space":   {"a:\u00a01\nb: 2\n", finding.Syntax, 2, "non-breaking"},
		"pasted, nested": {"a:\n  b:\u00a01\n", finding.Syntax, 2, "non-breaking"},
		"own anchor":     {"a: &a [*a]\n", finding.Syntax, 1, "contains it"},
		"template":       {"a: 1\nb: {{ .X }}\n", finding.Syntax, 2, ".tpl"},
		"bad merge":      {"a: &a 1\nb: {<<: *a}\n", finding.Syntax, 2, "mapping"},
		"alias bomb":     {bomb, finding.FileTooLarge, 7, "aliases"},
		"too deep":       {strings.Repeat("[", 500) + strings.Repeat("]", 500), finding.FileTooLarge, 1, "nested"},
		"far too deep":   {strings.Repeat("[", 50000), finding.FileTooLarge, 1, "nested"},
		"too large":      {strings.Repeat("#", MaxSize+1), finding.FileTooLarge, 0, "16 MiB"},
	} {
		text, err := Normalize("f", []byte(c.text))
		if err == nil {
			_, err = Parse("f", text)
		}
		f, _ := errors.AsType[finding.Finding](err)
		if f.Code != c.code || f.Source.Line != c.line && name != "far too deep" ||
			!strings.Contains(f.Message+f.Fix, c.says) || strings.Contains(f.Message, "hunter2") {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}

func TestMergeKeysAreWrittenOut(t *testing.T) {
	root, err := ParseOne("f", []byte("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\n"))
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := Marshal(Get(root, "c")); string(got) != "x: 3\ny: 1\nz: 2\n" {
		t.Errorf("got %q", got)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &a {b: [1, 2]}\nc: {<<: *a}\n", "- |\n  x\n---\n? a\n: >\n y\n", "a: \"\\n x\"\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Normalize("f", data)
		if err != nil {
			return
		}
		documents, err := Parse("f", text)
		if err != nil && len(finding.From(err, "")) != 1 || err != nil && finding.From(err, "")[0].Source.File != "f" {
			t.Fatalf("the error is not a finding about the file: %v", err)
		}
		for _, document := range documents {
			if !Equal(document, Clone(document, KeepText)) {
				t.Fatal("a copy differs")
			}
		}
	})
}
