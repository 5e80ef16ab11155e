package render

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/manifest"
)

// DefaultFolder is where talward render writes unless told otherwise.
const DefaultFolder = "rendered"

// output is a file to write.
type output struct {
	// name is its path inside the folder.
	name   string
	text   []byte
	secret bool
}

// SecretSuffix ends the name of the file with a pool's Secret. No pool's name has a dot.
const SecretSuffix = ".secret.yaml"

const poolsFolder = "pools"

func nodeFile(node string) string { return node + ".yaml" }

func poolFiles(pool string) (public, secret string) {
	return filepath.Join(poolsFolder, pool+".yaml"), filepath.Join(poolsFolder, pool+SecretSuffix)
}

// Write saves the nodes' configs as DIR/NODE.yaml and the pools' objects as
// DIR/pools/POOL.yaml, and removes what it wrote earlier and the cluster file no longer gives.
func (d *Desired) Write(ctx context.Context, dir string, nodes []*spec.Node) (written, removed []string, err error) {
	outputs, err := d.outputs(nodes)
	if err != nil {
		return nil, nil, err
	}
	record, err := readRecord(dir)
	if err != nil {
		return nil, nil, err
	}
	for _, out := range outputs {
		if err := d.requireOurs(record, out); err != nil {
			return nil, nil, err
		}
		written = append(written, filepath.Join(dir, out.name))
	}
	if err := prepareFolder(ctx, record, outputs); err != nil {
		return nil, nil, err
	}

	// Until all are written, a file may have its old contents or its new ones.
	project := record.project(d.Cluster.Path)
	for _, out := range outputs {
		record.add(project, out)
	}
	if err := record.save(); err != nil {
		return nil, nil, err
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i, out := range outputs {
		group.Go(func() error { return safefile.ReplaceDerived(written[i], out.text, safefile.Private) })
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for _, out := range outputs {
		record.settle(project, out)
	}
	removed, err = d.removeStale(record, project, outputs)
	return written, removed, errors.Join(err, record.save())
}

func (d *Desired) outputs(nodes []*spec.Node) (outputs []output, err error) {
	for _, node := range nodes {
		outputs = append(outputs, output{name: nodeFile(node.Name), text: d.Node(node.Name).Bytes, secret: true})
	}
	addPool := func(pool string, objects []*unstructured.Unstructured) {
		public, secret, problem := manifest.Streams(objects)
		publicName, secretName := poolFiles(pool)
		if outputs = append(outputs, output{name: publicName, text: public}); secret != nil {
			outputs = append(outputs, output{name: secretName, text: secret, secret: true})
		}
		err = errors.Join(err, problem)
	}
	for _, pool := range d.Pools {
		addPool(pool.Name, pool.Objects)
	}
	for _, pool := range d.HetznerPools {
		// The worker config goes only into the cluster.
		addPool(pool.Name, slices.DeleteFunc(slices.Clone(pool.Objects), manifest.IsSecret))
	}
	return outputs, err
}

// requireOurs refuses to replace anything that could not be had again.
func (d *Desired) requireOurs(record *record, out output) error {
	path := filepath.Join(record.dir, out.name)
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	refuse := func(why string) finding.Finding {
		return finding.FileExists.Errorf("%s %s, and would be overwritten", path, why).At(finding.Source{File: path}).
			Fixf("move it away, or choose a folder of its own with --out")
	}
	// A node or a pool may share its name with the secrets, the cluster file or a patch.
	if d.inputs[safefile.Canonical(path)] {
		return refuse("holds secrets or is part of the project").Fixf("choose a folder of its own with --out")
	} else if !info.Mode().IsRegular() {
		return refuse("is a link or a folder")
	}
	if other := record.otherProject(out.name, d.Cluster.Path); other != "" {
		return refuse("was rendered from " + other).Fixf("give each cluster file a folder of its own with --out")
	}
	old, err := os.ReadFile(path)
	switch {
	case err != nil:
		return err
	// A power cut can leave a file empty.
	case len(old) == 0, slices.Equal(old, out.text), record.wrote(out.name, old):
		return nil
	case record.has(out.name):
		return refuse("has been edited since render wrote it")
	// Anywhere else, such a file may be a copy that the user keeps.
	case record.absent && isDefaultFolder(record.dir) && looksRendered(old, info, out):
		return nil
	}
	return refuse("was not written by render")
}

func isDefaultFolder(dir string) bool {
	return safefile.Canonical(dir) == safefile.Canonical(DefaultFolder)
}

// prepareFolder makes the folder, and puts the outputs out of Git's reach.
func prepareFolder(ctx context.Context, record *record, outputs []output) error {
	dir := record.dir
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) || isDefaultFolder(dir) {
		record.OwnFolder = true
	}
	names, secret := []string{recordFile}, []string{}
	var ofPools []string
	for _, out := range outputs {
		if out.secret {
			secret = append(secret, out.name)
		}
		if filepath.Dir(out.name) == poolsFolder {
			ofPools = append(ofPools, filepath.Base(out.name))
		} else {
			names = append(names, out.name)
		}
	}
	ignore := func(dir string, names []string) error {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if record.OwnFolder {
			return safefile.IgnoreOwn(dir, names...)
		}
		return safefile.Ignore(ctx, dir, names...)
	}
	err := ignore(dir, names)
	if err == nil && len(ofPools) > 0 {
		err = ignore(filepath.Join(dir, poolsFolder), ofPools)
	}
	if err != nil {
		return err
	}
	return safefile.RequireUntracked(ctx, dir, secret...)
}

// removeStale removes a project's files that no node or pool stands for. One that has been
// edited is the user's now.
func (d *Desired) removeStale(record *record, project string, outputs []output) (removed []string, err error) {
	current := map[string]bool{}
	for _, out := range outputs {
		current[out.name] = true
	}
	for _, node := range d.Cluster.Nodes {
		current[nodeFile(node.Name)] = true
	}
	keepPool := func(pool string) {
		// Whether a pool has a Secret shows only when it is rendered.
		if public, secret := poolFiles(pool); !current[public] {
			current[public], current[secret] = true, true
		}
	}
	for _, pool := range d.Cluster.ClusterAPIPools {
		keepPool(pool.Name)
	}
	for _, pool := range d.Cluster.HetznerPools {
		keepPool(pool.Name)
	}
	for _, name := range record.namesOf(project) {
		if current[name] {
			continue
		}
		path := filepath.Join(record.dir, name)
		if old, err := os.ReadFile(path); err == nil && record.wrote(name, old) && !d.inputs[safefile.Canonical(path)] {
			if err := os.Remove(path); err != nil {
				return removed, err
			}
			removed = append(removed, path)
		}
		record.forget(name)
	}
	return removed, nil
}
