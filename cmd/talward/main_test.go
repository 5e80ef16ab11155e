package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/talward/talward/internal/lab/testenv"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"talward": main}) }

func TestScripts(t *testing.T) {
	testenv.Require(t, "talosctl", "sops")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits STATUS PROGRAM ARG... insists on one exit status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				status := "0"
				if err := ts.Exec(args[1], args[2:]...); err != nil {
					status = strings.TrimPrefix(err.Error(), "exit status ")
				}
				if status != args[0] {
					ts.Fatalf("the exit status is %s, not %s", status, args[0])
				}
			},
			"agekey": ageKey,
			// contents DIR prints every file under a folder, after its name.
			"contents": func(ts *testscript.TestScript, _ bool, args []string) {
				eachFile(ts, args[0], func(name, text string) { fmt.Fprintf(ts.Stdout(), "== %s\n%s", name, text) })
			},
			// chop FILE takes the final newline away, which every file of a script has.
			"chop": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.TrimSuffix(ts.ReadFile(args[0]), "\n")), 0o600))
			},
			// private FILE... insists on mode 0600.
			"private": func(ts *testscript.TestScript, _ bool, args []string) {
				for _, name := range args {
					info, err := os.Stat(ts.MkAbs(name))
					if ts.Check(err); info.Mode().Perm() != 0o600 {
						ts.Fatalf("%s has mode %s", name, info.Mode())
					}
				}
			},
		},
	})
}
