package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/cluster/journal"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/metadata"
	"github.com/talward/talward/internal/project/manifest"
	"github.com/talward/talward/internal/project/render"
)

// publicFile, beside the journal, has a hash of each value that a plain file gave when
// nodes were changed from here. Without it, a plan masks more of what the nodes have.
const publicFile = "public"

// recallPublic tells the redactor what the project's files give, and gave before.
func (a *app) recallPublic(desired *render.Desired) {
	var configs []*machineconfig.Config
	var texts []string
	for _, nodes := range [][]*render.Node{desired.Nodes, desired.PoolWorkers} {
		for _, node := range nodes {
			configs, texts = append(configs, node.Config), append(texts, spec.Values(node.Image.KernelArgs)...)
			for _, label := range metadata.Labels(node.Settings) {
				texts = append(texts, label.Value)
			}
			for _, taint := range node.Taints {
				texts = append(texts, taint.Value.Value)
			}
		}
	}
	for _, pool := range desired.Pools {
		texts = append(texts, textsIn(pool.Objects)...)
	}
	for _, pool := range desired.HetznerPools {
		texts = append(texts, textsIn(pool.Objects)...)
	}
	// A file with only Cluster API pools has no bundle.
	id := desired.Cluster.Name.Value
	if desired.Secrets != nil {
		id = desired.Secrets.Cluster.ID
	}
	a.publicPath = filepath.Join(journal.Dir(desired.Cluster.Path, id), publicFile)
	recalled, _ := os.ReadFile(a.publicPath)
	a.redactor.SetProject(configs, texts, strings.Fields(string(recalled)))
}

// textsIn returns the strings in those of a pool's objects that are no Secret.
func textsIn(objects []*unstructured.Unstructured) (texts []string) {
	var collect func(value any)
	collect = func(value any) {
		switch value := value.(type) {
		case string:
			texts = append(texts, value)
		case []any:
			for _, item := range value {
				collect(item)
			}
		case map[string]any:
			for _, item := range value {
				collect(item)
			}
		}
	}
	for _, object := range objects {
		if !manifest.IsSecret(object) {
			collect(object.Object)
		}
	}
	return texts
}

// rememberPublic ends a command that may have changed nodes or pools. A failure to write
// costs later plans only some detail.
func (a *app) rememberPublic(command *cobra.Command, outcome error) {
	dryRun, err := command.Flags().GetBool("dry-run")
	if changes := err == nil && !dryRun; !changes || a.publicPath == "" {
		return
	}
	// A run that failed before it took the lock has no folder, and changed no node.
	dir := filepath.Dir(a.publicPath)
	if _, err := os.Stat(dir); err == nil || outcome == nil && safefile.MkdirAll(dir, 0o700) == nil {
		_ = safefile.Replace(a.publicPath, []byte(strings.Join(a.redactor.PublicHashes(), "\n")+"\n"), safefile.Private)
	}
}
