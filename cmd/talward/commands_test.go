package main

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/talward/talward/internal/lab/testenv"
)

// ageKey is "agekey FILE". It writes a new age identity, has sops use it, and puts
// its recipient in $AGE.
func ageKey(ts *testscript.TestScript, _ bool, args []string) {
	identity, recipient, err := testenv.AgeKey()
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(identity+"\n"), 0o600))
	ts.Setenv("SOPS_AGE_KEY_FILE", ts.MkAbs(args[0]))
	ts.Setenv("AGE", recipient)
}

// eachFile visits the files under a folder, in the order of their names.
func eachFile(ts *testscript.TestScript, folder string, visit func(name, text string)) {
	ts.Check(fs.WalkDir(os.DirFS(ts.MkAbs(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(name, ts.ReadFile(filepath.Join(folder, name)))
		}
		return err
	}))
}
