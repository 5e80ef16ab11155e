package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"

	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
)

// example is a fenced block of the manual. The words after its language say what it is.
type example struct {
	where, text string
	info        []string
}

var fence = regexp.MustCompile("(?ms)^( *)```(\\S[^\n]*)\n(.*?)^ *```$")

func examples(t *testing.T, language string) (found []example) {
	t.Helper()
	for _, page := range testenv.ManualPages("..") {
		data, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		text := string(data)
		for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
			indent, info, body := text[at[2]:at[3]], strings.Fields(text[at[4]:at[5]]), text[at[6]:at[7]]
			if info[0] == language {
				where := fmt.Sprint(strings.TrimPrefix(page, "../"), ":", 1+strings.Count(text[:at[0]], "\n"))
				found = append(found, example{where, strings.ReplaceAll("\n"+body, "\n"+indent, "\n")[1:], info[1:]})
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("the manual has no %s", language)
	}
	return found
}

// commands returns the simple commands of a shell example, without redirections and variables.
func (e example) commands(t *testing.T) (commands [][]string) {
	t.Helper()
	for line := range strings.Lines(strings.ReplaceAll(e.text, "\\\n", "")) {
		words, err := shlex.Split(line)
		if err != nil {
			t.Fatalf("%s: %v", e.where, err)
		}
		for len(words) > 0 {
			end := slices.IndexFunc(append(words, ";"), func(word string) bool {
				return slices.Contains([]string{"|", "&&", "&", ";"}, word) || strings.HasPrefix(word, ">")
			})
			start := slices.IndexFunc(words[:end], func(word string) bool { return !strings.Contains(word, "=") })
			if start >= 0 {
				commands = append(commands, slices.Clone(words[start:end]))
			}
			words = words[min(end+1, len(words)):]
		}
	}
	return commands
}

// TestTheManualsCommandsRun runs them on blank lab machines. None may be a mistake in usage.
func TestTheManualsCommandsRun(t *testing.T) {
	testenv.Require(t, "helm")
	w := newWorld(t, shape{controlPlanes: 3, workers: 2})
	makefile, err := os.ReadFile("../Makefile")
	w.must(err)
	for _, e := range examples(t, "sh") {
		for _, words := range e.commands(t) {
			switch words[0] {
			case "talward":
				if problem := w.runExample(words[1:]); problem != "" {
					t.Errorf("%s: %s: %s", e.where, strings.Join(words, " "), problem)
				}
			case "talward-lab":
				if words[1] == "do" && !lab.HasAction(words[len(words)-2]) {
					t.Errorf("%s: the lab has no such action: %s", e.where, words)
				}
			case "make":
				for _, target := range words[1:] {
					if !strings.Contains(target, "=") && !strings.Contains(string(makefile), "\n"+target+":") {
						t.Errorf("%s: the Makefile has no target %s", e.where, target)
					}
				}
			case "helm":
				w.renderExample(e, words[1:])
			}
		}
	}
}

// runExample returns what is wrong with a talward command.
func (w *world) runExample(args []string) string {
	command, rest, err := cli.Commands().Find(args)
	if err == nil {
		err = command.ParseFlags(rest)
	}
	if err == nil {
		err = command.ValidateArgs(command.Flags().Args())
	}
	if err != nil {
		return err.Error()
	}
	flags := command.Flags()
	switch {
	// These would reach the example addresses, the real Image Factory, or the reader's own files.
	case command.Name() == "discover", command.Parent().Name() == "import",
		flags.Changed("register"), flags.Changed("age"), flags.Changed("file"):
		return ""
	// These print secrets by design, and every world is made with them.
	case command.Name() == "kubeconfig", command.Name() == "talosconfig":
		return ""
	case flags.Changed("out"):
		args[slices.Index(args, "--out")+1] = w.TempDir()
	case flags.Lookup("out") != nil:
		args = append(args, "--out", w.TempDir())
	case flags.Lookup("dry-run") != nil:
		args = append(args, "--dry-run")
	}
	if o := w.run(w.Context(), args...); strings.Contains(o.String(), "error[usage]") {
		return o.String()
	}
	return ""
}

// renderExample renders a chart of this repository with the values that an install gives it.
func (w *world) renderExample(e example, args []string) {
	chart := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "charts/talward-") })
	if chart < 0 {
		return
	}
	path, err := filepath.Abs(filepath.Join("..", args[chart]))
	w.must(err)
	args[0], args[chart] = "template", path
	args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--install" || arg == "--reuse-values" })
	if output, err := w.try("helm", args...); err != nil {
		w.Errorf("%s: helm %s: %s", e.where, strings.Join(args, " "), output)
	}
}
