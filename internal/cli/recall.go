package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talward/talward/internal/journal"
	"github.com/talward/talward/internal/machineconfig"
	"github.com/talward/talward/internal/metadata"
	"github.com/talward/talward/internal/render"
	"github.com/talward/talward/internal/safefile"
	"github.com/talward/talward/internal/spec"
)

// publicFile, beside the journal, has a hash of each value that a plain file gave when
// nodes were changed from here. Without it, a plan masks more of what the nodes have.
const publicFile = "public"

// recallPublic tells the redactor what the project's files give, and gave before.
func (a *app) recallPublic(desired *render.Desired) {
	var configs []*machineconfig.Config
	var texts, recalled []string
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
	if desired.Secrets != nil {
		a.publicPath = filepath.Join(journal.Dir(desired.Cluster.Path, desired.Secrets.Cluster.ID), publicFile)
		text, _ := os.ReadFile(a.publicPath)
		recalled = strings.Fields(string(text))
	}
	a.redactor.SetProject(configs, texts, recalled)
}

// rememberPublic ends a command that may have changed nodes. One that never took the lock
// finds no folder to write to.
func (a *app) rememberPublic(command *cobra.Command) {
	dryRun, err := command.Flags().GetBool("dry-run")
	if changes := err == nil && !dryRun; !changes || a.publicPath == "" {
		return
	}
	if _, err := os.Stat(filepath.Dir(a.publicPath)); err == nil {
		_ = safefile.Replace(a.publicPath, []byte(strings.Join(a.redactor.PublicHashes(), "\n")+"\n"), safefile.Private)
	}
}
