package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab/testenv"
)

func TestImageRegistersEachSchematicOnce(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if text, _ := io.ReadAll(r.Body); bytes.Contains(text, []byte("refused")) {
			http.Error(w, "not this one", http.StatusBadRequest)
		} else {
			fmt.Fprintf(w, `{"id": "%x"}`, sha256.Sum256(text))
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"cluster.yaml": `{apiVersion: talward.dev/v1alpha1, kind: Cluster, name: c,
  endpoint: "https://c",
talos: {version: 1.13.9, contract: 1.13}, kubernetes: {version: 1.34.3},
  image: {factory: mirror.example.com/talos, factoryURL: "` + server.URL + `"},
pools: {plain: {controlPlane: true, nodes: {a: {address: a}}},
  tuned: {image: {kernelArgs: [noapic]}, nodes: {b: {address: b}, c: {address: c}}},
  odd: {image: {kernelArgs: [refused]}, nodes: {d: {address: d}}}}}`})

	for _, c := range []struct {
		args, says     string
		exit, requests int
	}{
		{"", "mirror.example.com/talos/metal-installer/", 0, 0},
		{"--register a", server.URL + "/image/", 0, 0},
		{"--register --pool tuned -o json", `"registered": true`, 0, 1},
		{"--register", "cluster.yaml:7", 1, 2},
	} {
		var out bytes.Buffer
		args := append([]string{"image", "-f", filepath.Join(dir, "cluster.yaml")}, strings.Fields(c.args)...)
		exit := cli.Run(t.Context(), args, nil, &out, &out)
		if sent := int(requests.Swap(0)); exit != c.exit || sent != c.requests || !strings.Contains(out.String(), c.says) {
			t.Errorf("image %s: exit %d after %d requests:\n%s", c.args, exit, sent, &out)
		}
	}
}
