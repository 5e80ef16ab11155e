package flagonce

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestAFlagWithOneValueRefusesASecond(t *testing.T) {
	for args, want := range map[string]string{
		"apply":                             "",
		"apply -f a --timeout 1m":           "",
		"apply -f a --file a":               "",
		"apply --timeout 60s --timeout 1m":  "",
		"apply --node a --node b":           "",
		"apply --yes --yes=false":           "",
		"apply -f a -f b":                   `-f (--file) takes one value, and is given "a" and "b"`,
		"-f a apply --file=b":               `-f (--file) takes one value, and is given "a" and "b"`,
		"apply -f a -f b -f a -f c":         `-f (--file) takes one value, and is given "a" and "b" and "c"`,
		"apply --file= -f a":                `-f (--file) takes one value, and is given "" and "a"`,
		"apply --timeout 10s --timeout 20s": `--timeout takes one value, and is given "10s" and "20s"`,
	} {
		root := &cobra.Command{Use: "talward"}
		root.PersistentFlags().StringP("file", "f", "cluster.yaml", "")
		apply := &cobra.Command{Use: "apply", RunE: func(command *cobra.Command, _ []string) error { return Check(command) }}
		apply.Flags().Duration("timeout", 0, "")
		apply.Flags().StringSlice("node", nil, "")
		apply.Flags().Bool("yes", false, "")
		root.AddCommand(apply)
		root.SetOut(io.Discard)
		root.SetErr(io.Discard)
		root.SetArgs(strings.Fields(args))
		Watch(root)
		got := ""
		if err := root.Execute(); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestAWatchedFlagStillReadsItsValue(t *testing.T) {
	command := &cobra.Command{}
	count := command.Flags().Int("count", 1, "")
	Watch(command)
	if err := command.ParseFlags([]string{"--count", "3"}); err != nil || *count != 3 {
		t.Errorf("got %d, %v", *count, err)
	}
	if command.ParseFlags([]string{"--count", "many"}) == nil {
		t.Error("a word is taken for a number")
	}
}
