package capi_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/lab/testenv"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/project/capi"
	"github.com/talward/talward/internal/project/check"
	"github.com/talward/talward/internal/project/manifest"
	"github.com/talward/talward/internal/project/render"
)

const (
	token  = "abcdef.0123456789abcdef"
	caHash = "sha256:00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"

	talos       = "os: talos"
	kubeadm     = "os: kairos"
	cloudConfig = "os: kairos\n      kairos: {bootstrap: cloud-config, token: token, caCertHashes: ['" + caHash + "']}"

	kubeVirt = "kubevirt: {image: 'https://example.com/os.raw.xz'}"
	proxmox  = "proxmox: {sourceNode: pve1, templateID: 9000, bridge: vmbr0}"

	// Text that a reader of YAML 1.1 or 1.2 takes for something else, unless it is quoted.
	awkward = `labels: {"null": null, on: on, 1.0: 1.0, n: 1_000, d: 2001-01-01, o: 0o7, e: 1e3, empty: "", node.cluster.x-k8s.io/y: yes}
    roles: [gpu]
    taints: ["null=on:NoSchedule", "1.0:NoExecute"]`
)

var (
	systems   = map[string]string{"talos": talos, "kubeadm": kubeadm, "cloud-config": cloudConfig}
	platforms = map[string]string{"kubevirt": kubeVirt, "proxmox": proxmox}
)

// project is a cluster file with the one pool p.
type project struct {
	system, platform string
	// pool is on line 9, and api on line 11.
	pool, api string
	// edits are pairs of old and new text.
	edits []string
	files map[string]string
}

func (p project) text() string {
	return strings.NewReplacer(p.edits...).Replace(`apiVersion: talward.dev/v1alpha1
kind: Cluster
name: prod
endpoint: https://192.0.2.10:6443
talos: {version: v1.13.9, contract: v1.13}
kubernetes: {version: v1.34.3}
pools:
  p:
    ` + p.pool + `
    clusterAPI:
      ` + p.api + `
      replicas: {min: 0, max: 4}
      machine: {cpus: 4, memory: 8Gi, disk: 40Gi}
      ` + p.platform + `
      ` + p.system + "\n")
}

// load returns what talward check would find, too.
func (p project) load(t *testing.T) (*render.Desired, finding.List) {
	t.Helper()
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{"cluster.yaml": p.text(), "token": token + "\n"})
	testenv.WriteFiles(t, dir, p.files)
	cluster, findings := spec.Load(t.Context(), filepath.Join(dir, "cluster.yaml"))
	if cluster == nil {
		return nil, findings
	}
	desired, more := render.Render(t.Context(), cluster, nil, &machineconfig.Redactor{})
	return desired, append(append(findings, more...), check.Pools(desired)...)
}

func (p project) render(t *testing.T) *capi.Pool {
	t.Helper()
	desired, findings := p.load(t)
	if findings.HasErrors() {
		t.Fatalf("%v in\n%s", findings, p.text())
	}
	return desired.Pools[0]
}

// written returns the objects as kubectl reads them from the files, which is as YAML 1.1.
func written(t *testing.T, pool *capi.Pool) (objects []*unstructured.Unstructured) {
	t.Helper()
	public, secret, err := manifest.Streams(pool.Objects)
	must(t, err)
	for _, text := range [][]byte{secret, public} {
		decoder := kubeyaml.NewYAMLToJSONDecoder(bytes.NewReader(text))
		for {
			object := &unstructured.Unstructured{}
			err := decoder.Decode(object)
			if errors.Is(err, io.EOF) {
				break
			}
			must(t, err)
			objects = append(objects, object)
		}
	}
	return objects
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// at follows keys that are joined by spaces.
func at(fields map[string]any, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, strings.Fields(path)...)
	return value
}

func cloudConfigOf(t *testing.T, pool *capi.Pool) string {
	t.Helper()
	text, err := base64.StdEncoding.DecodeString(at(pool.Objects[0].Object, "data value").(string))
	must(t, err)
	return string(text)
}

// joinOf returns the join configuration of either of Kairos's routes.
func joinOf(t *testing.T, pool *capi.Pool) map[string]any {
	t.Helper()
	if object := written(t, pool)[0]; !manifest.IsSecret(object) {
		join, _ := at(object.Object, "spec template spec joinConfiguration").(map[string]any)
		return join
	}
	var outer, inner map[string]any
	must(t, kubeyaml.Unmarshal([]byte(cloudConfigOf(t, pool)), &outer))
	must(t, kubeyaml.Unmarshal([]byte(at(outer, "cluster config").(string)), &inner))
	return at(inner, "joinConfiguration").(map[string]any)
}

func strategicPatches(pool *capi.Pool) []string {
	patches, _, _ := unstructured.NestedStringSlice(pool.Objects[0].Object, "spec", "template", "spec", "strategicPatches")
	return patches
}
