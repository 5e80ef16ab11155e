package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/talward/talward/internal/base/yamlfile"
)

// blockHeader matches the | or > that starts a block of text, and its indentation indicator.
var blockHeader = regexp.MustCompile(`(?m)(?:^|[ \t])([|>])\+?(\d?)\+?(?:[ \t]+#.*|[ \t]*)$`)

// Terminate ends YAML with a newline and keeps its values. talward reads every file
// as if it had one, and a block of text at the very end would gain it.
func Terminate(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	want, err := yamlfile.Parse("", []byte(text))
	same := func(candidate string) bool {
		got, err := yamlfile.Parse("", []byte(candidate))
		return err == nil && slices.EqualFunc(want, got, yamlfile.Equal)
	}
	if text += "\n"; err != nil || same(text) {
		return text
	}
	// The block's own lines may look like a header too.
	for _, at := range slices.Backward(blockHeader.FindAllStringSubmatchIndex(text, -1)) {
		if stripped := text[:at[3]] + text[at[4]:at[5]] + "-" + strings.TrimPrefix(text[at[5]:], "+"); same(stripped) {
			return stripped
		}
	}
	return text
}

// TerminateTemplate is Terminate for a template, which cannot be parsed as YAML.
func TerminateTemplate(text string) string {
	switch {
	case text == "" || strings.HasSuffix(text, "\n"):
		return text
	case blockHeader.MatchString(text):
		return text + "{{/* no final newline */ -}}\n"
	}
	return text + "\n"
}
