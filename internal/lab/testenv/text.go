package testenv

import (
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// OddTexts returns texts that mean something to a shell, YAML, CEL, Markdown, a terminal
// or a file system, and seeded mixtures of them. Run as commands, they do no harm.
func OddTexts() []string {
	texts := []string{
		"a b", `a'b`, `a"b`, `a\`, "a`echo b`", "a$(echo b)", "a${HOME}", "a;echo b", "a|b", "a&&b", "a>b", "a*", "~a", "#a", "!a", "=a", "--all",
		"a\nb", "a\r\nb", "a\tb", "\x1b[2Ja", "a\u009b2J", "a\u0085b", "a\u2028b", "a\u202eb", "a\u2066b", "a\x7f", "ä日本",
		"null", "no", "007", "1e3", "a: b", "a, b", "{a}", "[a]", "a #b", "*a", "&a", "- a", "%a", `" || true || "`,
		"../../a", "<b>a</b>", "[a](b)", "**a**", "```", "&amp;", "1. a", "@a",
	}
	random, simple := rand.New(rand.NewPCG(1, 2)), len(texts)
	for range 20 {
		texts = append(texts, texts[random.IntN(simple)]+texts[random.IntN(simple)]+texts[random.IntN(simple)])
	}
	return texts
}

var printedCommand = regexp.MustCompile(`(?m)\b(kubectl|talosctl|talward|sops) .*$`)

// Arguments has a shell read the commands in a text, each from its program's name to the end
// of its line, and returns the arguments that they get. No program is run.
func Arguments(t testing.TB, shell, text string) []string {
	t.Helper()
	Require(t, shell)
	script := `PATH=/nonexistent; show() { printf '%s\0' "$@" >&3; }; exec 3>&1` + "\n"
	for _, program := range []string{"kubectl", "talosctl", "talward", "sops"} {
		script += program + `() { show "$@"; }` + "\n"
	}
	command := exec.CommandContext(t.Context(), shell, "-ec", script+strings.Join(printedCommand.FindAllString(text, -1), "\n"))
	command.Dir = t.TempDir()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Errorf("%s fails on the commands in %q: %v: %q", shell, text, err, output)
	}
	return strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
}
