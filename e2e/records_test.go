package e2e

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// recordPaths are the objects that talward and its controllers write to.
var recordPaths = []string{
	"/api/v1/namespaces/kube-system/configmaps/talward-journal", "/api/v1/events", "/api/v1/nodes", "/apis/coordination.k8s.io/v1/leases",
	"/apis/talward.dev/v1alpha1/nodeprofiles", "/apis/talward.dev/v1alpha1/nodereports",
	"/apis/talward.dev/v1alpha1/noderepairs", "/apis/talward.dev/v1alpha1/noderepairpolicies",
	"/apis/karpenter.sh/v1/nodeclaims", "/apis/karpenter.sh/v1/nodepools", "/apis/karpenter.hetzner.cloud/v1/hcloudnodeclasses",
}

// records returns what is in the local journal's folder, and those objects as far as
// Kubernetes answers. Snapshots of etcd hold secrets by design.
func (w *world) records() string {
	var all strings.Builder
	files, _ := filepath.Glob(w.path(".talward/*/*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		all.Write(append(text, '\n'))
	}

	config, err := clientcmd.BuildConfigFromFlags("", w.path("kubeconfig"))
	if err != nil {
		return all.String()
	}
	tlsConfig, _ := rest.TLSConfigFor(config)
	transport := &http.Transport{TLSClientConfig: tlsConfig}
	defer transport.CloseIdleConnections()
	// The test's own context has ended by the time of its cleanup.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.Context()), 5*time.Second)
	defer cancel()
	for _, path := range recordPaths {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+path, nil)
		response, err := transport.RoundTrip(request)
		if err != nil {
			break
		}
		_, _ = io.Copy(&all, response.Body)
		_ = response.Body.Close()
	}
	return all.String()
}

// keepsSecrets fails the test if a text has one of the world's secrets.
func (w *world) keepsSecrets(what, text string) {
	w.Helper()
	if i := slices.IndexFunc(w.secrets, func(secret string) bool { return strings.Contains(text, secret) }); i >= 0 {
		at := strings.Index(text, w.secrets[i])
		w.Errorf("%s has a secret:\n%s", what, text[max(at-300, 0):min(at+300, len(text))])
	}
}
