package gate

import (
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/render"
)

func TestNamesInAFixStayText(t *testing.T) {
	for _, odd := range testenv.OddTexts() {
		// Prose comes first, and then a command to a line.
		arguments := testenv.Arguments(t, "bash", EmptiedClaims("w1", []string{releasedPrefix + odd, "a/" + odd}, false).Fix)
		if got := len(slices.DeleteFunc(slices.Clone(arguments), func(a string) bool { return a != odd })); got != 2 {
			t.Errorf("%q arrives %d times: %q", odd, got, arguments)
		}

		findings := Upgrade(&render.Node{Node: &spec.Node{}}, facts.Machine{Schematic: "other", Extensions: []string{odd}})
		if len(findings) != 1 {
			t.Fatalf("got %v", findings)
		}
		_, snippet, _ := strings.Cut(findings[0].Fix, "file: ")
		var read struct{ Image struct{ Extensions []any } }
		if err := yaml.Unmarshal([]byte(snippet), &read); err != nil || len(read.Image.Extensions) != 1 || read.Image.Extensions[0] != odd {
			t.Errorf("%s reads as %q: %v", snippet, read.Image.Extensions, err)
		}
	}
}
