package render

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/manifest"
	"github.com/talward/talward/internal/safefile"
	"github.com/talward/talward/internal/spec"
)

// output is a file to write.
type output struct {
	path string
	text []byte
	// ours reports whether what is at the path may be replaced.
	ours func(old []byte) bool
}

// SecretSuffix ends the name of the file with a pool's Secret. No pool's name has a dot.
const SecretSuffix = ".secret.yaml"

// Write saves the nodes' configs as DIR/NODE.yaml and the pools' objects as
// DIR/pools/POOL.yaml, and returns the paths.
func (d *Desired) Write(dir string, nodes []*spec.Node) ([]string, error) {
	var outputs []output
	for _, node := range nodes {
		outputs = append(outputs, output{filepath.Join(dir, node.Name+".yaml"), d.Node(node.Name).Bytes, func(old []byte) bool {
			return !bytes.Contains(old, []byte("\ntrustdinfo:"))
		}})
	}
	addPool := func(name string, objects []*unstructured.Unstructured) error {
		public, secret, err := manifest.Streams(objects)
		stem := filepath.Join(dir, "pools", name)
		ours := func(old []byte) bool { return len(old) == 0 || bytes.Contains(old, []byte(manifest.PoolLabel)) }
		if outputs = append(outputs, output{stem + ".yaml", public, ours}); secret != nil {
			outputs = append(outputs, output{stem + SecretSuffix, secret, ours})
		}
		return err
	}
	for _, pool := range d.Pools {
		if err := addPool(pool.Name, pool.Objects); err != nil {
			return nil, err
		}
	}
	for _, pool := range d.HetznerPools {
		// The worker config goes only into the cluster.
		if err := addPool(pool.Name, slices.DeleteFunc(slices.Clone(pool.Objects), manifest.IsSecret)); err != nil {
			return nil, err
		}
	}

	paths := make([]string, len(outputs))
	for i, out := range outputs {
		paths[i] = out.path
		// A node or a pool may share its name with the secrets, the cluster file or a patch.
		old, err := os.ReadFile(out.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err == nil && (d.inputs[canonical(out.path)] || !out.ours(old)) {
			return nil, finding.FileExists.Errorf("%s holds secrets or is part of the project, and would be overwritten", out.path).
				At(finding.Source{File: out.path}).Fixf("choose a folder of its own with --out")
		}
	}
	deepest := dir
	if len(outputs) > len(nodes) {
		deepest = filepath.Join(dir, "pools")
	}
	if err := os.MkdirAll(deepest, 0o700); err != nil {
		return nil, err
	}
	var group errgroup.Group
	group.SetLimit(8)
	for _, out := range outputs {
		group.Go(func() error { return safefile.ReplaceDerived(out.path, out.text, safefile.Private) })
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
