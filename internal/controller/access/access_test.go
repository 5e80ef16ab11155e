package access_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	talosconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	talossecrets "github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/role"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/controller/access"
	"github.com/talward/talward/internal/model/secrets"
)

// answer is what the API server says about the Secret.
type answer struct {
	client.Reader
	config, certificate []byte
	err                 error
}

func (a answer) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.(*corev1.Secret).Data = map[string][]byte{"config": a.config}
	return a.err
}

func TestTheCredentialsFollowTheSecret(t *testing.T) {
	bundle, err := secrets.Generate(12)
	if err != nil {
		t.Fatal(err)
	}
	issue := func(r role.Role, ago time.Duration) answer {
		pair, err := talossecrets.NewAdminCertificateAndKey(time.Now().Add(-ago), bundle.Certs.OS, role.MakeSet(r), 6*time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := talosconfig.NewConfig("default", nil, bundle.Certs.OS.Crt, pair).Bytes()
		return answer{config: text, certificate: pair.Crt}
	}
	first, second, down := issue(role.Admin, 5*time.Hour), issue(role.Admin, 0), errors.New("connection refused")
	source := &access.Source{Namespace: "ns", Secret: "talos"}
	for i, step := range []struct {
		answer
		problem string
	}{
		{first, ""},
		{second, ""},
		{answer{err: down, certificate: second.certificate}, ""},
		{answer{err: apierrors.NewNotFound(corev1.Resource("secrets"), "talos")}, "ns/talos, with the Talos credentials, does not exist"},
		{answer{err: down}, "cannot be read"},
		{issue(role.Reader, 0), "has the role os:reader"},
		{issue(role.Admin, 7*time.Hour), "expired"},
		{answer{config: []byte("contexts: hunter2")}, "has no talosconfig"},
		{answer{}, "has no talosconfig"},
	} {
		source.Reader = step.answer
		credentials, err := source.Credentials(t.Context())
		f, _ := errors.AsType[finding.Finding](err)
		if step.problem == "" && (err != nil || !bytes.Equal(credentials.Certificate, step.certificate)) {
			t.Errorf("step %d: not the current certificate (%v)", i, err)
		}
		if step.problem != "" && (!strings.Contains(f.Message, step.problem) || !strings.Contains(f.Fix, "allowedKubernetesNamespaces: [ns]") ||
			strings.Contains(f.Message, "hunter2")) {
			t.Errorf("step %d: got %#v, want %q", i, err, step.problem)
		}
	}
}
