package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientscheme "k8s.io/client-go/kubernetes/scheme"

	hetznerv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/cli"
	"github.com/talward/talward/internal/lab"
	"github.com/talward/talward/internal/lab/testenv"
)

// exampleCluster is what a part of a cluster file is put into.
const exampleCluster = `apiVersion: talward.dev/v1alpha1
kind: Cluster
name: prod
endpoint: https://198.51.100.10:6443
talos: {version: v1.13.9, contract: v1.13}
kubernetes: {version: v1.35.4}
install: {disk: /dev/vda}
data: {rack: r1}
pools:
  control: {controlPlane: true, nodes: {cp1: {address: 198.51.100.11}}}
`

// exampleFiles are those that examples name.
var exampleFiles = map[string]string{
	"network.yaml.tpl": "", "patches/time.yaml": "", "patches/all/a.yaml": "", "patches/net-a.yaml": "",
	"join-token":            "abcdef.0123456789abcdef",
	"manifests/cilium.yaml": "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: cilium, namespace: kube-system}\n",
}

// places says where in the cluster file each sort of example goes, and what it needs around it.
var places = map[string]struct{ path, around string }{
	"cluster": {"", "{}"},
	"pool":    {"pools.control", "{}"},
	"clusterAPI": {"pools.vms.clusterAPI", `{pools: {vms: {clusterAPI: {replicas: {min: 1, max: 1},
		machine: {cpus: 2, memory: 4Gi, disk: 20Gi},
		proxmox: {sourceNode: pve1, templateID: 100, bridge: vmbr0}}}}}`},
}

func overlay(base, over *yaml.Node) *yaml.Node {
	if !yamlfile.IsMap(base) || !yamlfile.IsMap(over) {
		return over
	}
	for key, value := range yamlfile.Entries(over) {
		base = yamlfile.With(base, key.Value, overlay(yamlfile.Get(base, key.Value), value))
	}
	return base
}

// TestTheManualsYAMLIsValid gives each example to the program that it is for.
func TestTheManualsYAMLIsValid(t *testing.T) {
	testenv.Require(t, "talosctl", "helm")
	t.Parallel()
	w := &world{T: t, dir: t.TempDir()}
	w.writeSecrets()
	testenv.WriteFiles(t, w.dir, exampleFiles)
	for _, e := range examples(t, "yaml") {
		testenv.WriteFiles(t, w.dir, map[string]string{"example.yaml.tpl": e.text})
		var err error
		switch sort := append(e.info, "")[0]; sort {
		case "file":
			err = w.checkExample(e.text)
		case "patch":
			err = w.checkExample(exampleCluster + "patches: [example.yaml.tpl]")
		case "machines":
			_, err = lab.ReadMachines(w.path("example.yaml.tpl"))
		case "manifest":
			err = decodeManifests(e.text)
		case "values":
			helm := exec.CommandContext(t.Context(), "helm", "template", filepath.Join("../charts", e.info[1]), "-f", w.path("example.yaml.tpl"))
			if output, failed := helm.CombinedOutput(); failed != nil {
				err = fmt.Errorf("%w: %s", failed, output)
			}
		default:
			err = w.checkPart(sort, e.text)
		}
		if err != nil {
			t.Errorf("%s: %v", e.where, err)
		}
	}
}

func (w *world) checkPart(sort, text string) error {
	place, known := places[sort]
	if !known {
		return fmt.Errorf("after yaml, the fence must say "+
			"file, cluster, pool, clusterAPI, patch, machines, manifest or values CHART, not %q", sort)
	}
	parse := func(text string) *yaml.Node {
		tree, err := yamlfile.ParseOne("", []byte(text))
		w.must(err)
		return tree
	}
	part := yamlfile.Nest(parse(text), strings.FieldsFunc(place.path, func(r rune) bool { return r == '.' })...)
	file := overlay(overlay(parse(exampleCluster), parse(place.around)), part)
	// A command for the secrets is the reader's own program.
	if yamlfile.Get(file, "secrets", "command") != nil {
		file = overlay(file, parse("secrets: {command: [cat, secrets.yaml]}"))
	}
	whole, err := yamlfile.Marshal(file)
	w.must(err)
	return w.checkExample(string(whole))
}

func (w *world) checkExample(file string) error {
	w.must(os.WriteFile(w.path("cluster.yaml"), []byte(file), 0o600))
	var output bytes.Buffer
	if cli.Run(w.Context(), []string{"check", "-f", w.path("cluster.yaml")}, nil, &output, &output) != 0 {
		return fmt.Errorf("talward check says:\n%s", &output)
	}
	return nil
}

func decodeManifests(text string) error {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientscheme.AddToScheme, v1alpha1.AddToScheme, hetznerv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return err
	}
	for document := range strings.SplitSeq(text, "\n---\n") {
		strict := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
		if _, _, err := strict.Decode([]byte(document), nil, nil); err != nil {
			return err
		}
	}
	return nil
}
