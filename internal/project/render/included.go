package render

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/secrets"
)

// included holds the files that templates read with readFile, each read once.
type included struct {
	library *library
	read    func(path string) (yamlfile.File, error)

	mu    sync.Mutex
	files map[string]yamlfile.File
}

// text returns a file in the cluster file's folder. Beside what SOPS keeps, the bundle counts as
// secret, and so does a hidden file: .git and .talward hold credentials.
func (in *included) text(name string) (text string, secret bool, _ error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	file, known := in.files[name]
	if !known {
		var err error
		if file, err = in.load(name); err != nil {
			return "", false, err
		}
		in.files[name] = file
	}
	return string(file.Text), file.Encrypted, nil
}

func (in *included) load(name string) (file yamlfile.File, _ error) {
	cluster := in.library.cluster
	folder := cluster.Resolve(".")
	root, err := os.OpenRoot(folder)
	if err != nil {
		return file, err
	}
	defer root.Close()
	if about, err := root.Stat(name); os.IsNotExist(err) {
		return file, fmt.Errorf("the cluster file's folder has no file %s", name)
	} else if err != nil || !about.Mode().IsRegular() {
		return file, fmt.Errorf("%s is not a file within the cluster file's folder", name)
	}
	// Unlike filepath.Join, this leaves a .. after a link to the system, as the root did.
	path := folder + string(filepath.Separator) + name
	if file, err = in.read(path); err != nil {
		return file, err
	}
	resolved := safefile.Canonical(path)
	in.library.inputs[resolved] = true
	in.library.redactor.Values.AddFrom(path, file.Secrets...)
	within, _ := filepath.Rel(safefile.Canonical(folder), resolved)
	file.Encrypted = file.Encrypted || resolved == safefile.Canonical(secrets.Path(cluster)) ||
		slices.ContainsFunc(strings.Split(filepath.ToSlash(within), "/"), isHidden)
	return file, nil
}
