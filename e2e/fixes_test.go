package e2e

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/shlex"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab/testenv"
)

// fixOf returns the fix that doctor gives for a finding.
func (w *world) fixOf(code finding.Code, args ...string) string {
	w.Helper()
	var report struct{ Findings finding.List }
	diagnosis := w.run(w.Context(), append([]string{"doctor", "-o", "json"}, args...)...)
	w.must(json.Unmarshal([]byte(diagnosis.stdout), &report))
	i := slices.IndexFunc(report.Findings, func(f finding.Finding) bool { return f.Code == code })
	if i < 0 {
		w.Fatalf("doctor does not find %s:\n%s", code, diagnosis)
	}
	return report.Findings[i].Fix
}

// follows runs each line of a fix that is a command, as it is printed. All must succeed.
func (w *world) follows(fix string) {
	w.Helper()
	followed := false
	for line := range strings.Lines(fix) {
		words, err := shlex.Split(line)
		switch {
		case err != nil || len(words) == 0:
			continue
		case words[0] == "talosctl" || words[0] == "kubectl":
			w.program(words[0], words[1:]...)
			w.must(w.lab.Settle(w.Context()))
		case words[0] == "talward":
			command, _, _ := cli.Commands().Find(words[1:])
			if i := slices.Index(words, "etcd.snapshot"); i >= 0 {
				words[i] = w.path(words[i])
			}
			if command.Flags().Lookup("yes") != nil {
				words = append(words, "--yes")
			}
			w.talward(0, words[1:]...)
		default:
			continue
		}
		followed = true
	}
	if !followed {
		w.Fatalf("the fix has no command on a line of its own:\n%s", fix)
	}
}

// changeInFix is a command of talward's on nodes, wherever it stands in a sentence.
var changeInFix = regexp.MustCompile(`talward ((?:apply|reboot|repair|remove|replace)` +
	`(?: (?:cp\d+|w\d+|[0-9a-f]{16}|--again|--same-machine|--(?:accept|wipe-disk) [\w,-]+))*)`)

// understandsFixes tries each such command of some findings. It may be refused until another fix
// has been followed, but it may not be a mistake, such as a node that it does not know.
func (w *world) understandsFixes(findings finding.List) {
	w.Helper()
	// No command runs on a project that cannot be read, and that has a fix of its own.
	if findings.Has(finding.FileUnreadable) {
		return
	}
	tried := map[string]bool{}
	for _, f := range findings {
		for _, match := range changeInFix.FindAllStringSubmatch(fileFlag.ReplaceAllString(f.Fix, ""), -1) {
			if !tried[match[1]] {
				tried[match[1]] = true
				if o := w.run(w.Context(), append(strings.Fields(match[1]), "--dry-run")...); o.code == cli.ExitFailure {
					w.Fatalf("the fix for %s does not run as printed: talward %s\n%s", f.Code, match[1], o)
				}
			}
		}
	}
}

func TestTheFixForANodeThatLeftTheFileInMidInstallRuns(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 3, workers: 1})
	leaves := func(node string) {
		w.Helper()
		w.must(w.lab.Settle(t.Context()))
		w.replace("      "+node+": {address: "+w.address(node)+"}\n", "")
		w.follows(w.fixOf(finding.OperationOpen))
		w.has(w.talosctl(node, "get", "machinestatus", "--insecure", "--endpoints", w.address(node)), "maintenance")
	}

	// There is no cluster yet, and the node is the one that was to start it.
	w.interruptAt("Bootstrap", "apply", "--yes")
	leaves("cp1")
	w.talward(0, "apply", "cp2", "--yes")

	// The config never arrived.
	w.interruptAt("ApplyConfiguration", "apply", "cp3", "--yes")
	leaves("cp3")

	// The machine has its config, and Kubernetes has not heard of it.
	w.replace("w1: {", "w1: {patches: [{machine: {kubelet: {skipNodeRegistration: true}}}], ")
	w.interruptAfter("ApplyConfiguration", "apply", "w1", "--yes")
	w.replace("patches: [{machine: {kubelet: {skipNodeRegistration: true}}}], ", "")
	w.must(w.lab.Settle(t.Context()))
	leaves("w1")

	w.diagnoses("")
	w.isTidy()
	w.equal("the bootstraps", w.lab.Ledger().Bootstraps, 1)
}

func TestANodeThatLeftTheFileIsKnownUnderAnotherHostname(t *testing.T) {
	w := newWorld(t, shape{controlPlanes: 1, workers: 3})
	w.talward(0, "apply", "cp1", "--yes")
	const unregistered = "{machine: {kubelet: {skipNodeRegistration: true}}}"
	const hostname = "{apiVersion: v1alpha1, kind: HostnameConfig, "
	// starts leaves an install open on a machine that has its config, and takes the node out of the file.
	starts := func(node, patches string) {
		w.Helper()
		line := node + ": {patches: [" + patches + "], address: " + w.address(node) + "}\n"
		w.replace(node+": {address: "+w.address(node)+"}\n", line)
		w.interruptAfter("ApplyConfiguration", "apply", node, "--yes")
		w.must(w.lab.Settle(t.Context()))
		w.replace("      "+line, "")
	}
	isBlank := func(node string) {
		w.Helper()
		w.has(w.talosctl(node, "get", "machinestatus", "--insecure", "--endpoints", w.address(node)), "maintenance")
	}

	// The file named it, and it has registered.
	starts("w1", hostname+"hostname: first}")
	w.eventually("the Node to register", func() bool { return w.kubectl("get", "node", "first", "--ignore-not-found") != "" })
	w.talward(0, "remove", "w1", "--yes")
	isBlank("w1")
	w.equal("its Node", w.kubectl("get", "node", "first", "--ignore-not-found"), "")

	// Talos named it, and it has not.
	starts("w2", unregistered+", "+hostname+"auto: stable, hostname: {$patch: delete}}")
	w.follows(w.fixOf(finding.OperationOpen))
	isBlank("w2")

	// The file has the same machine under another name.
	starts("w3", hostname+"hostname: third}")
	w.replace("\n    \n    nodes:\n", "\n    nodes:\n      third: {address: "+w.address("w3")+"}\n")
	removal := w.talward(0, "remove", "w3", "--yes").says("another node has its address")
	w.equal("that it waited for the machine", strings.Contains(removal.String(), "picking up"), false)
	w.equal("what is wiped on the renamed node", w.lab.Ledger().Machines["w3"].Wiped, []string{})
	w.talward(0, "apply", "--yes")
	w.isTidy()
}

// printedCommand finds a command in a text of the product: the program, and the rest of the clause.
var printedCommand = regexp.MustCompile(`(?:^|[\s(])(talward|talosctl|kubectl) ((?:[^;,\n'(|>.]|[.,]\S)*)`)

var (
	printedFlag = regexp.MustCompile(`^--?[a-zA-Z][\w-]*`)
	acceptFlag  = regexp.MustCompile(`--accept ([a-z][a-z-]+)`)
)

// TestEveryPrintedCommandHasItsFlags reads every string in the product, so it covers the fixes that no story reaches.
func TestEveryPrintedCommandHasItsFlags(t *testing.T) {
	testenv.Require(t, "talosctl", "kubectl")
	t.Parallel()
	checked := map[string]bool{}
	for text, where := range productStrings(t) {
		for _, match := range acceptFlag.FindAllStringSubmatch(text, -1) {
			if _, err := finding.ParseAccepted(match[1], finding.ForOneRun); err != nil && strings.Contains(match[1], "-") {
				t.Errorf("%s: %v", where, err)
			}
		}
		for _, match := range printedCommand.FindAllStringSubmatch(text, -1) {
			// What follows another program's name is that one's.
			clause, _, _ := strings.Cut(match[2], " talward ")
			path, flags := splitClause(clause)
			if len(flags) == 0 || len(path) == 0 {
				continue
			}
			help := helpOf(t, match[1], path)
			for _, flag := range flags {
				if checked[match[1]+" "+path[0]+" "+flag] = true; !regexp.MustCompile(`\s` + flag + `[\s,=\[]`).MatchString(help) {
					t.Errorf("%s: %s %s has no flag %s", where, match[1], clause, flag)
				}
			}
		}
	}
	for _, sample := range []string{"talosctl reset --graceful", "kubectl edit -n", "talward apply --accept"} {
		if !checked[sample] {
			t.Errorf("the test no longer finds %s", sample)
		}
	}
}

// splitClause sorts the words of a printed command into its flags and the rest, leaving out the names of nodes and namespaces.
func splitClause(clause string) (path, flags []string) {
	words := strings.Fields(clause)
	for i, word := range words {
		if flag := printedFlag.FindString(word); flag != "" {
			flags = append(flags, flag)
		} else if i == 0 || !slices.Contains([]string{"-n", "--nodes", "--namespace"}, words[i-1]) {
			path = append(path, word)
		}
	}
	return path, flags
}

// helpOf returns the flags of the longest start of some words that is a command of the program.
func helpOf(t *testing.T, program string, words []string) string {
	t.Helper()
	if program == "talward" {
		command, _, _ := cli.Commands().Find(words)
		command.InitDefaultHelpFlag()
		return command.Flags().FlagUsages() + command.InheritedFlags().FlagUsages()
	}
	text, err := exec.CommandContext(t.Context(), program, append(slices.Clone(words[:min(len(words), 3)]), "--help")...).CombinedOutput()
	if err != nil {
		t.Errorf("%s %s: %s", program, words, text)
	}
	// kubectl's help leaves out the flags of every command.
	return string(text) + " -n --namespace "
}

// productStrings returns the string literals of the programs that users run, each with a place where it stands.
func productStrings(t *testing.T) map[string]token.Position {
	t.Helper()
	found, files := map[string]token.Position{}, token.NewFileSet()
	err := filepath.WalkDir("../internal", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && entry.Name() == "lab" {
			return cmp.Or(err, filepath.SkipDir)
		} else if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, _ := strconv.Unquote(literal.Value)
				found[text] = files.Position(literal.Pos())
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}
