package render

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/safefile"
	"github.com/talward/talward/internal/spec"
)

// Write saves the nodes' configs as DIR/NODE.yaml, and returns the paths.
func (d *Desired) Write(dir string, nodes []*spec.Node) ([]string, error) {
	paths := make([]string, len(nodes))
	for i, node := range nodes {
		paths[i] = filepath.Join(dir, node.Name+".yaml")
		// A node may share its name with the secrets, the cluster file or a patch.
		old, err := os.ReadFile(paths[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err == nil && (d.inputs[canonical(paths[i])] || bytes.Contains(old, []byte("\ntrustdinfo:"))) {
			return nil, finding.FileExists.Errorf("%s holds secrets or is part of the project, and would be overwritten", paths[i]).
				At(finding.Source{File: paths[i]}).Fixf("choose a folder of its own with --out")
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i, node := range nodes {
		group.Go(func() error { return safefile.ReplaceDerived(paths[i], d.Node(node.Name).Bytes, safefile.Private) })
	}
	return paths, group.Wait()
}

// canonical returns one spelling for all the paths to an existing file.
func canonical(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}
