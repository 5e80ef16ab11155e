package shell

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/talward/talward/internal/lab/testenv"
)

func TestAShellReadsEachWordAsItWas(t *testing.T) {
	words := append(testenv.OddTexts(), "", "a\xffb")
	command := "kubectl " + Command(words...)
	if strings.ContainsFunc(command, func(r rune) bool { return !unicode.IsPrint(r) }) {
		t.Errorf("%q cannot be printed as it is", command)
	}
	if got := testenv.Arguments(t, "bash", command); !slices.Equal(got, words) {
		t.Errorf("got  %q\nwant %q", got, words)
	}
	// An older sh leaves the escapes of $'' as they are.
	for i, got := range testenv.Arguments(t, "sh", command) {
		if got != words[i] && got != strings.ReplaceAll(Word(words[i]), "'", "") {
			t.Errorf("sh reads %q as %q", words[i], got)
		}
	}
	if got := Operand("--all") + " " + Operand("w1"); got != "-- --all w1" {
		t.Errorf("got %s", got)
	}
}
