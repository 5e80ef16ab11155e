package secrets

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/spec"
)

var (
	newBundle = sync.OnceValues(func() (*Bundle, error) { return Generate(version.Library) })
	encode    = base64.StdEncoding.EncodeToString
)

func generated(t *testing.T) (*Bundle, string) {
	t.Helper()
	bundle, err := newBundle()
	if err != nil {
		t.Fatal(err)
	}
	text, err := bundle.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return bundle, string(text)
}

func wantFinding(t *testing.T, err error, code finding.Code, message string) finding.Finding {
	t.Helper()
	got := finding.From(err, finding.Failed)
	if len(got) != 1 || got[0].Code != code || !strings.Contains(got[0].Message, message) {
		t.Fatalf("got %#v, want %s with %q", got, code, message)
	}
	return got[0]
}

func clusterIn(dir, path string, command ...string) *spec.Cluster {
	cluster := &spec.Cluster{}
	cluster.Path, cluster.Secrets.Path.Value = filepath.Join(dir, "cluster.yaml"), path
	for _, word := range command {
		cluster.Secrets.Command = append(cluster.Secrets.Command, spec.Text{Value: word})
	}
	return cluster
}

func TestADamagedBundleIsRefusedWithoutQuotingIt(t *testing.T) {
	b, text := generated(t)
	secretbox := b.Secrets.SecretboxEncryptionSecret
	for want, edit := range map[string][2]string{
		"has no trustdinfo.token":                          {b.TrustdInfo.Token, ""},
		"has no secrets.secretboxencryptionsecret":         {secretbox, ""},
		"did you mean secretboxencryptionsecret?":          {"secretboxencryptionsecret", "secretboxEncryptionSecret"},
		"certs.os.key is not base64":                       {encode(b.Certs.OS.Key), encode(b.Certs.OS.Key) + "!"},
		"certs.etcd is not a certificate with its key":     {encode(b.Certs.Etcd.Key), encode(b.Certs.K8s.Key)},
		"certs.k8sserviceaccount.key is not a private key": {encode(b.Certs.K8sServiceAccount.Key), encode([]byte("a note"))},
		"does not have the form of a secrets bundle":       {secretbox, "[" + secretbox + "]"},
	} {
		_, err := Parse("secrets.yaml", []byte(strings.Replace(text, edit[0], edit[1], 1)))
		f := wantFinding(t, err, finding.SecretsInvalid, want)
		if f.Source.File != "secrets.yaml" || f.Source.Line == 0 {
			t.Errorf("%s: it points at %s", want, f.Source)
		}
		if slices.ContainsFunc(b.Values(), func(value string) bool { return value != "" && strings.Contains(f.Message+f.Fix, value) }) {
			t.Errorf("%s: a value is quoted", want)
		}
	}
}

func TestAnOldClustersEncryptionKeyIsEnough(t *testing.T) {
	b, text := generated(t)
	old, err := Parse("secrets.yaml", []byte(strings.Replace(text, "secretboxencryptionsecret", "aescbcencryptionsecret", 1)))
	if err != nil || !slices.Contains(old.Values(), b.Secrets.SecretboxEncryptionSecret) {
		t.Errorf("the key is not read: %v", err)
	}
}

func TestEveryValueOfTheFileIsKnownToBeSecret(t *testing.T) {
	b, text := generated(t)
	root, err := yamlfile.ParseOne("secrets.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	values := b.Values()
	for _, path := range append(slices.Clone(required), "secrets.secretboxencryptionsecret") {
		if value := yamlfile.Text(yamlfile.Get(root, strings.Split(path, ".")...)); value == "" || !slices.Contains(values, value) {
			t.Errorf("%s is not among the values", path)
		}
	}
	// Manifests have a key as PEM, and a token's halves apart.
	if !slices.Contains(values, string(b.Certs.K8s.Key)) || !slices.Contains(values, b.Secrets.BootstrapToken[len("abcdef."):]) {
		t.Error("another form of a value is missing")
	}
}

func TestTheBundleIsReadBesideTheClusterFileAndNeverMadeUp(t *testing.T) {
	b, text := generated(t)
	for path, file := range map[string]string{"": "secrets.yaml", "keys/prod.yaml": "keys/prod.yaml"} {
		dir := t.TempDir()
		_, err := Load(t.Context(), clusterIn(dir, path))
		_ = wantFinding(t, err, finding.SecretsMissing, filepath.Join(dir, file))
		if made, _ := os.ReadDir(dir); len(made) > 0 {
			t.Errorf("%v was made", made)
		}
		testenv.WriteFiles(t, dir, map[string]string{file: text})
		if got, err := Load(t.Context(), clusterIn(dir, path)); err != nil || !slices.Equal(got.Values(), b.Values()) {
			t.Errorf("%s is not read as it was written: %v", file, err)
		}
	}
}

func TestASecretsCommandRunsInTheClustersFolderAndFailsWithoutALeak(t *testing.T) {
	testenv.Require(t, "sh", "cat")
	b, text := generated(t)
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"kept.yaml": text})
	if got, err := Load(t.Context(), clusterIn(dir, "", "cat", "kept.yaml")); err != nil || !slices.Equal(got.Values(), b.Values()) {
		t.Errorf("the output is not read as it was written: %v", err)
	}
	_, err := Load(t.Context(), clusterIn(dir, "", "sh", "-c", `printf 'bad abcdef.0123456789abcdef\nmore\n' >&2; exit 3`))
	if f := wantFinding(t, err, finding.SecretsMissing, "sh failed: exit status 3"); !strings.HasSuffix(f.Message, ": bad (redacted)") {
		t.Errorf("got %q", f.Message)
	}
}

func TestAnAdminsCertificateIsBackdatedAndOnlyForAClient(t *testing.T) {
	b, _ := generated(t)
	synctest.Test(t, func(t *testing.T) {
		talos, _ := b.TalosAdmin(2 * time.Hour)
		kubernetes, _ := b.KubernetesAdmin("ann", 2*time.Hour)
		for subject, c := range map[string]struct {
			credentials Credentials
			ca          func() (*x509.Certificate, error)
			caPEM       []byte
		}{
			"CN=talward,O=os:admin":   {talos, b.Certs.OS.GetCert, b.Certs.OS.Crt},
			"CN=ann,O=system:masters": {kubernetes, b.Certs.K8s.GetCert, b.Certs.K8s.Crt},
		} {
			pair, err := tls.X509KeyPair(c.credentials.Certificate, c.credentials.Key)
			if err != nil {
				t.Fatal(err)
			}
			leaf := pair.Leaf
			if ca, err := c.ca(); err != nil || leaf.CheckSignatureFrom(ca) != nil || !slices.Equal(c.credentials.CA, c.caPEM) {
				t.Errorf("%s is from another CA", subject)
			}
			if leaf.Subject.String() != subject || !slices.Equal(leaf.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) {
				t.Errorf("%s: got %s for %v", subject, leaf.Subject, leaf.ExtKeyUsage)
			}
			if !leaf.NotBefore.Equal(time.Now().Add(-time.Hour)) || !leaf.NotAfter.Equal(time.Now().Add(2*time.Hour)) {
				t.Errorf("%s is valid from %s to %s", subject, leaf.NotBefore, leaf.NotAfter)
			}
		}
	})
}

func talosconfigFile(t *testing.T, context string) string {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"talosconfig": "context: c\ncontexts: {" + context + "}\n"})
	return filepath.Join(dir, "talosconfig")
}

func TestATalosconfigMustSeeAnOperationThrough(t *testing.T) {
	b, _ := generated(t)
	synctest.Test(t, func(t *testing.T) {
		context := func(c Credentials, err error) string {
			if err != nil {
				t.Fatal(err)
			}
			return fmt.Sprintf("c: {crt: %s, key: %s}", encode(c.Certificate), encode(c.Key))
		}
		admin, err := b.TalosAdmin(time.Hour)
		got, err := b.FromTalosconfig(talosconfigFile(t, "a: {}, "+context(admin, err)))
		if err != nil || !reflect.DeepEqual(got, admin) {
			t.Errorf("an administrator with an hour left is not taken: %v", err)
		}
		for want, c := range map[string]struct {
			context string
			code    finding.Code
		}{
			"has the role os:reader":     {context(issue(b.Certs.OS, "ann", "os:reader", time.Hour)), finding.NotAuthorized},
			"is valid only until":        {context(b.TalosAdmin(59 * time.Minute)), finding.NotAuthorized},
			"not from this cluster's CA": {context(issue(b.Certs.Etcd, "ann", "os:admin", time.Hour)), finding.NotAuthorized},
			"through Omni":               {"c: {auth: {siderov1: {identity: ann@example.com}}}", finding.NotAuthorized},
			"no client certificate":      {context(Credentials{Certificate: admin.Certificate}, nil), finding.InvalidValue},
			"not a talosconfig":          {"c: null", finding.InvalidValue},
			"with a current context":     {"other: {}", finding.InvalidValue},
		} {
			_, err := b.FromTalosconfig(talosconfigFile(t, c.context))
			if _ = wantFinding(t, err, c.code, want); finding.IsRefusal(err) != (c.code == finding.NotAuthorized) {
				t.Errorf("%s: whether it is a refusal is %v", want, finding.IsRefusal(err))
			}
		}
	})
}
