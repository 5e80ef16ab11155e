// Package scaffold starts a project: a cluster file, its secrets and a .gitignore.
package scaffold

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/sops"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/project/render"
)

//go:embed cluster.yaml.tmpl
var clusterTemplate string

// Options describe a new cluster.
type Options struct {
	// File is the cluster file to write.
	File              string
	Name, Endpoint    string
	Talos, Kubernetes version.Version
	// Age lists the recipients to encrypt the secrets for.
	Age []string
}

// Init writes a project and returns the paths that it wrote. It overwrites
// nothing: a secrets bundle that is there already is used.
func Init(ctx context.Context, o Options) ([]string, error) {
	if _, err := os.Lstat(o.File); err == nil {
		return nil, exists(o.File)
	}
	text, err := o.clusterFile()
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(o.File)
	files := []safefile.File{{Path: filepath.Base(o.File), Data: text, Mode: safefile.Public}}
	encrypted := len(o.Age) > 0
	bundlePath := filepath.Join(dir, secrets.DefaultFile)
	if _, err := os.Lstat(bundlePath); err == nil {
		file, err := yamlfile.Read(ctx, bundlePath)
		if err == nil {
			_, err = secrets.Parse(bundlePath, file.Text)
		}
		if err != nil || encrypted && !file.Encrypted {
			return nil, errors.Join(exists(bundlePath), err)
		}
		encrypted = file.Encrypted
	} else {
		bundle, err := o.newSecrets(ctx)
		if err != nil {
			return nil, err
		}
		files = append(files, safefile.File{Path: secrets.DefaultFile, Data: bundle, Mode: safefile.Private})
	}
	var ignored []string
	if !encrypted {
		ignored = []string{secrets.DefaultFile}
	}
	return Write(ctx, dir, files, ignored)
}

func exists(path string) error {
	return finding.FileExists.Errorf("%s exists already, and talward never overwrites", path).
		At(finding.Source{File: path}).Fixf("use another folder, or move the file away")
}

func (o Options) clusterFile() ([]byte, error) {
	for _, value := range []*string{&o.Name, &o.Endpoint} {
		quoted, err := yamlfile.Marshal(yamlfile.String(*value))
		if err != nil {
			return nil, err
		}
		*value = strings.TrimSpace(string(quoted))
	}
	var text bytes.Buffer
	if err := template.Must(template.New("").Parse(clusterTemplate)).Execute(&text, o); err != nil {
		return nil, err
	}
	if _, problems := spec.Parse(o.File, text.Bytes()); problems.HasErrors() {
		return nil, finding.Usage.Errorf("%s", problems[0].Message)
	}
	if oldest, newest, known := version.KubernetesRange(o.Talos.Minor); known && (o.Kubernetes.Minor < oldest || o.Kubernetes.Minor > newest) {
		return nil, finding.KubernetesRange.Errorf("Talos %s accepts Kubernetes %s to %s, not %s", o.Talos.Minor, oldest, newest, o.Kubernetes).
			Fixf("choose another with --kubernetes-version")
	}
	return text.Bytes(), nil
}

func (o Options) newSecrets(ctx context.Context) ([]byte, error) {
	bundle, err := secrets.Generate(o.Talos.Minor)
	if err != nil {
		return nil, err
	}
	text, err := bundle.Marshal()
	if err != nil || len(o.Age) == 0 {
		return text, err
	}
	return sops.Encrypt(ctx, text, sops.Keys{Age: o.Age})
}

// Write creates a project's files, all or none, and has Git ignore those with
// secrets in clear as well as what talward's commands make.
func Write(ctx context.Context, dir string, files []safefile.File, unencrypted []string) ([]string, error) {
	var patterns, fresh []string
	for _, name := range unencrypted {
		patterns = append(patterns, safefile.Pattern(name))
		if slices.ContainsFunc(files, func(file safefile.File) bool { return file.Path == name }) {
			fresh = append(fresh, filepath.FromSlash(name))
		}
	}
	patterns = append(patterns, render.DefaultFolder+"/", "talosconfig", "kubeconfig", "*.snapshot", ".talward/", safefile.TempPattern)
	changed := false
	err := safefile.CreateAll(dir, files, func() (err error) {
		if err = safefile.RequireUntracked(ctx, dir, fresh...); err == nil {
			changed, err = safefile.AddPatterns(dir, patterns...)
		}
		return err
	})
	if taken, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrExist) {
		return nil, exists(taken.Path)
	} else if err != nil {
		return nil, err
	}
	var written []string
	for _, file := range files {
		written = append(written, filepath.Join(dir, file.Path))
	}
	if changed {
		written = append(written, filepath.Join(dir, safefile.IgnoreFile))
	}
	return written, nil
}
