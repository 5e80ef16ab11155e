package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/manifest"
)

// recordFile is hidden and no YAML, so that nothing takes it for a config or a patch.
const recordFile = ".rendered-by-talward"

// record lists what render has written to a folder.
type record struct {
	dir string
	// absent says that the folder had no record.
	absent bool
	// OwnFolder says that render made the folder, or that it is the default one.
	OwnFolder bool                `json:"ownFolder,omitempty"`
	Files     map[string]recorded `json:"files"`
}

type recorded struct {
	// Project is the cluster file, as seen from the folder. Several may share one.
	Project string   `json:"project"`
	Hashes  []string `json:"hashes"`
}

func readRecord(dir string) (*record, error) {
	r := &record{dir: dir}
	path := filepath.Join(dir, recordFile)
	text, err := os.ReadFile(path)
	if r.absent = errors.Is(err, fs.ErrNotExist); err != nil && !r.absent {
		return nil, err
	}
	if err := json.Unmarshal(text, r); err != nil && len(text) > 0 {
		return nil, finding.FileUnreadable.Errorf("the list of rendered files cannot be read: %v", err).At(finding.Source{File: path}).
			Fixf("delete it")
	}
	if r.Files == nil {
		r.Files = map[string]recorded{}
	}
	return r, nil
}

func (r *record) save() error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return safefile.ReplaceDerived(filepath.Join(r.dir, recordFile), text, safefile.Private)
}

func (r *record) project(clusterFile string) string {
	path := safefile.Canonical(clusterFile)
	if relative, err := filepath.Rel(safefile.Canonical(r.dir), path); err == nil {
		path = relative
	}
	return filepath.ToSlash(path)
}

// otherProject returns the cluster file that a file was rendered from, unless that is
// clusterFile or is gone, as after a rename.
func (r *record) otherProject(name, clusterFile string) string {
	if !r.has(name) {
		return ""
	}
	other := filepath.FromSlash(r.Files[filepath.ToSlash(name)].Project)
	if !filepath.IsAbs(other) {
		other = filepath.Join(safefile.Canonical(r.dir), other)
	}
	if _, err := os.Stat(other); errors.Is(err, fs.ErrNotExist) || safefile.Canonical(other) == safefile.Canonical(clusterFile) {
		return ""
	}
	return other
}

func (r *record) add(project string, out output) {
	name := filepath.ToSlash(out.name)
	hashes := r.Files[name].Hashes
	if hashes == nil {
		// What is there has been found fit to replace, and must stay so after a crash.
		if old, err := os.ReadFile(filepath.Join(r.dir, out.name)); err == nil {
			hashes = []string{machineconfig.Hash(old)}
		}
	}
	r.Files[name] = recorded{project, slices.Compact(append(hashes, machineconfig.Hash(out.text)))}
}

// settle notes that a file has its new contents, and no other.
func (r *record) settle(project string, out output) {
	r.Files[filepath.ToSlash(out.name)] = recorded{project, []string{machineconfig.Hash(out.text)}}
}

func (r *record) forget(name string) { delete(r.Files, filepath.ToSlash(name)) }

func (r *record) has(name string) bool { return len(r.Files[filepath.ToSlash(name)].Hashes) > 0 }

func (r *record) wrote(name string, text []byte) bool {
	return slices.Contains(r.Files[filepath.ToSlash(name)].Hashes, machineconfig.Hash(text))
}

func (r *record) namesOf(project string) (names []string) {
	for name, file := range r.Files {
		if name = filepath.FromSlash(name); file.Project == project && filepath.IsLocal(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// looksRendered recognises a file from a talward that kept no record:
// it has the mode, the exact encoding and the cluster of the new one.
func looksRendered(old []byte, info fs.FileInfo, out output) bool {
	if info.Mode().Perm() != safefile.Private && runtime.GOOS != "windows" {
		return false
	}
	if filepath.Dir(out.name) == poolsFolder {
		fromCluster := bytes.Contains(old, []byte("resourceVersion:"))
		return !fromCluster && bytes.Contains(old, []byte(manifest.PoolLabel+": "))
	}
	was, errOld := machineconfig.Parse(old)
	now, errNew := machineconfig.Parse(out.text)
	if errOld != nil || errNew != nil {
		return false
	}
	encoded, err := was.Bytes()
	return err == nil && bytes.Equal(encoded, old) && was.Get("machine.token").Text() == now.Get("machine.token").Text()
}
