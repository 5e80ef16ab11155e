package cli

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestWhereASnapshotGoes(t *testing.T) {
	const dated = "etcd-demo-20260102T030405Z.snapshot"
	for target, want := range map[string]string{
		".": dated, "new/": "new/" + dated, "new/.": "new/" + dated, "new/deep/a.db": "new/deep/a.db", "new": "new", "./-": "./-",
	} {
		t.Chdir(t.TempDir())
		path, cleanUp, err := snapshotPath(target, "demo", time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC))
		if err != nil || filepath.ToSlash(path) != want {
			t.Fatalf("%s goes to %s: %v", target, path, err)
		}
		if folder, err := os.Stat(filepath.Dir(path)); err != nil || filepath.Dir(path) != "." && folder.Mode().Perm() != 0o700 {
			t.Errorf("the folder for %s is %v: %v", target, folder, err)
		}
		cleanUp()
		if left, _ := os.ReadDir("."); len(left) > 0 {
			t.Errorf("without a snapshot, %s leaves %v", target, left)
		}
	}
}
