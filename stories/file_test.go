package stories

import (
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/talward/talward/internal/lab/testenv"
)

// clusterFile is what the stories edit in cluster.yaml.
type clusterFile struct {
	Nodes                        []string
	Talos, Kubernetes, Installer string
	// Patches are for every node, and WorkerPatches for the workers.
	Patches, WorkerPatches []string
	WorkerTuning           string
}

const (
	workerRole  = "node-role.kubernetes.io/storage"
	workerLabel = "node-restriction.kubernetes.io/zone"
	workerTaint = "example.com/storage"
)

// The workers have all that reaches a Node outside its machine config, and a mounted user volume.
var clusterTemplate = template.Must(template.New("").Parse(`apiVersion: talward.dev/v1alpha1
kind: Cluster
name: stories
endpoint: https://{{ index .Addresses "cp1" }}:6443
talos: {version: {{ .Talos }}, contract: {{ .Contract }}}
kubernetes: {version: {{ .Kubernetes }}}
install: {disk: {serial: "*-system"}}
{{- with .Installer }}
image: {installer: {{ . }}}
{{- end }}
{{- with .Patches }}
patches:
{{- range . }}
  - {{ . }}
{{- end }}{{ end }}
pools:
  control:
    controlPlane: true
{{- with .ControlPlanePatches }}
    patches:
{{- range . }}
      - {{ . }}
{{- end }}{{ end }}
    nodes:
{{- range .ControlPlanes }}
      {{ . }}: {address: {{ index $.Addresses . }}}
{{- end }}
{{- if .Workers }}
  workers:
    roles: [storage]
    labels: {` + workerLabel + `: a}
    taints: ["` + workerTaint + `=only:PreferNoSchedule"]
{{- with .WorkerTuning }}
    tuning: {{ . }}
{{- end }}
    patches:
      - apiVersion: v1alpha1
        kind: UserVolumeConfig
        name: scratch
        provisioning: {diskSelector: {match: 'disk.serial.endsWith("-scratch")'}, minSize: 1GiB, maxSize: 4GiB}
{{- range .WorkerPatches }}
      - {{ . }}
{{- end }}
    nodes:
{{- range .Workers }}
      {{ . }}: {address: {{ index $.Addresses . }}}
{{- end }}{{ end }}
`))

var minor = regexp.MustCompile(`\d+\.\d+`)

func (f clusterFile) controlPlanes() []string {
	return slices.DeleteFunc(slices.Clone(f.Nodes), isWorker)
}

// write saves cluster.yaml as the story has edited it.
func (w *world) write() {
	w.Helper()
	view := struct {
		clusterFile
		Contract                                    string
		ControlPlanes, Workers, ControlPlanePatches []string
		Addresses                                   map[string]string
	}{
		clusterFile: w.file, ControlPlanes: w.file.controlPlanes(),
		ControlPlanePatches: w.site.controlPlanePatches, Addresses: map[string]string{},
	}
	// The contract stays that of the install.
	view.Contract = minor.FindString(w.site.talos)
	for _, node := range w.file.Nodes {
		if view.Addresses[node] = w.site.address(node); isWorker(node) {
			view.Workers = append(view.Workers, node)
		}
	}
	var text strings.Builder
	w.must(clusterTemplate.Execute(&text, view))
	testenv.WriteFiles(w, w.dir, map[string]string{"cluster.yaml": text.String()})
}
