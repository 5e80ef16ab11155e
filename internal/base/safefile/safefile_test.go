package safefile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCreateAllWritesNothingOutsideItsFolder(t *testing.T) {
	root := t.TempDir()
	for _, path := range []string{"../a", "a/../../b", filepath.Join(root, "a"), ""} {
		files := []File{{Path: "first", Mode: Public}, {Path: path, Mode: Public}}
		err := CreateAll(filepath.Join(root, "out"), files, func() error { return nil })
		if left, _ := os.ReadDir(root); err == nil || len(left) > 0 {
			t.Errorf("%q gives %v, and leaves %v", path, err, left)
		}
	}
}
