// Package secrets reads and makes the cluster's secrets bundle, in the format of
// "talosctl gen secrets", and issues client credentials from it.
package secrets

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/config"
	talossecrets "github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/spec"
)

// DefaultFile is the bundle's name when the cluster file gives none.
const DefaultFile = "secrets.yaml"

// Bundle is a cluster's keys and tokens.
type Bundle struct{ *talossecrets.Bundle }

// Generate makes the secrets of a new cluster.
func Generate(contract version.Minor) (*Bundle, error) {
	// Backdated, so that a machine whose clock is behind accepts the CAs.
	clock := talossecrets.NewFixedClock(time.Now().Add(-clockSkew))
	bundle, err := talossecrets.NewBundle(clock, &config.VersionContract{Major: 1, Minor: int(contract)})
	return &Bundle{bundle}, err
}

// Marshal returns the bundle as talosctl writes it.
func (b *Bundle) Marshal() ([]byte, error) { return yaml.Marshal(b.Bundle) }

// Path returns the file that holds a cluster's bundle, or "" when a command prints it.
func Path(cluster *spec.Cluster) string {
	if len(cluster.Secrets.Command) > 0 {
		return ""
	}
	return cluster.Resolve(cmp.Or(cluster.Secrets.Path.Value, DefaultFile))
}

// Load reads the bundle that a cluster file names.
func Load(ctx context.Context, cluster *spec.Cluster) (*Bundle, error) {
	path := Path(cluster)
	if path == "" {
		return fromCommand(ctx, cluster)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, finding.SecretsMissing.Errorf("the secrets bundle %s does not exist, and new secrets would make a different cluster", path).
			At(cmp.Or(cluster.Secrets.Source, finding.Source{File: path})).
			Fixf("restore the file; only for a cluster that does not exist yet, make one with: talosctl gen secrets -o %s", shell.Word(path))
	}
	file, err := yamlfile.Read(ctx, path)
	if err != nil {
		return nil, err
	}
	return Parse(path, file.Text)
}

func fromCommand(ctx context.Context, cluster *spec.Cluster) (*Bundle, error) {
	args := spec.Values(cluster.Secrets.Command)
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir = filepath.Dir(cluster.Path)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		reason, _, _ := strings.Cut(strings.TrimSpace(redact.Shapes(stderr.String())), "\n")
		why := strings.TrimSuffix(err.Error()+": "+reason, ": ")
		return nil, finding.SecretsMissing.Errorf("the secrets command %s failed: %s", args[0], why).At(cluster.Secrets.Source)
	}
	name := "the output of " + args[0]
	if output, err = yamlfile.Normalize(name, output); err != nil {
		return nil, err
	}
	return Parse(name, output)
}

// A bundle's values. Those under certs are base64.
var (
	required = []string{
		"cluster.id", "cluster.secret", "secrets.bootstraptoken", "trustdinfo.token",
		"certs.etcd.crt", "certs.etcd.key", "certs.k8s.crt", "certs.k8s.key", "certs.k8saggregator.crt", "certs.k8saggregator.key",
		"certs.k8sserviceaccount.key", "certs.os.crt", "certs.os.key",
	}
	encryptionKeys = []string{"secretboxencryptionsecret", "aescbcencryptionsecret"}
)

// Parse reads a bundle. No error quotes a value, as the YAML library's would.
func Parse(name string, text []byte) (*Bundle, error) {
	root, err := yamlfile.ParseOne(name, text)
	if err != nil {
		return nil, err
	}
	invalid := func(at *yaml.Node, format string, args ...any) error {
		source := finding.Source{File: name}
		if at != nil {
			source.Line = at.Line
		}
		return finding.SecretsInvalid.Errorf(format, args...).At(source).Fixf("restore the bundle as \"talosctl gen secrets\" wrote it")
	}
	for _, path := range required {
		node := yamlfile.Get(root, strings.Split(path, ".")...)
		if yamlfile.Text(node) == "" {
			return nil, invalid(cmp.Or(node, root), "the secrets bundle has no %s", path)
		}
		if _, err := base64.StdEncoding.DecodeString(node.Value); err != nil && strings.HasPrefix(path, "certs.") {
			return nil, invalid(node, "%s is not base64", path)
		}
	}
	for key := range yamlfile.Entries(yamlfile.Get(root, "secrets")) {
		// A misspelt key here would silently leave stored Secrets unreadable.
		if nearest := suggest.Nearest(key.Value, encryptionKeys); nearest != "" && nearest != key.Value {
			return nil, invalid(key, "secrets has no key %q; did you mean %s?", key.Value, nearest)
		}
	}

	bundle := &talossecrets.Bundle{Clock: talossecrets.NewClock()}
	if err := root.Decode(bundle); err != nil {
		return nil, invalid(root, "the file does not have the form of a secrets bundle")
	}
	if bundle.Secrets.SecretboxEncryptionSecret == "" && bundle.Secrets.AESCBCEncryptionSecret == "" {
		return nil, invalid(yamlfile.Get(root, "secrets"), "the secrets bundle has no secrets.%s", encryptionKeys[0])
	}
	for _, ca := range (&Bundle{bundle}).authorities() {
		if _, err := tls.X509KeyPair(ca.Crt, ca.Key); err != nil {
			return nil, invalid(yamlfile.Get(root, "certs", ca.name), "certs.%s is not a certificate with its key", ca.name)
		}
	}
	if _, err := bundle.Certs.K8sServiceAccount.GetKey(); err != nil {
		return nil, invalid(yamlfile.Get(root, "certs", "k8sserviceaccount"), "certs.k8sserviceaccount.key is not a private key")
	}
	return &Bundle{bundle}, nil
}

type authority struct {
	name string
	*x509.PEMEncodedCertificateAndKey
}

func (b *Bundle) authorities() []authority {
	return []authority{{"etcd", b.Certs.Etcd}, {"k8s", b.Certs.K8s}, {"k8saggregator", b.Certs.K8sAggregator}, {"os", b.Certs.OS}}
}

// Values returns every value of the bundle, in each form that a config uses.
func (b *Bundle) Values() []string {
	_, tokenSecret, _ := strings.Cut(b.Secrets.BootstrapToken, ".")
	values := []string{
		b.Cluster.ID, b.Cluster.Secret, b.TrustdInfo.Token, b.Secrets.BootstrapToken, tokenSecret,
		b.Secrets.SecretboxEncryptionSecret, b.Secrets.AESCBCEncryptionSecret,
	}
	blocks := [][]byte{b.Certs.K8sServiceAccount.Key}
	for _, ca := range b.authorities() {
		blocks = append(blocks, ca.Crt, ca.Key)
	}
	for _, block := range blocks {
		values = append(values, string(block), base64.StdEncoding.EncodeToString(block))
	}
	return values
}
