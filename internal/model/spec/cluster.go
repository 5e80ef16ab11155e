package spec

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/redact"
	"github.com/talward/talward/internal/base/suggest"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
)

// Cluster is a valid cluster file with its layers resolved.
type Cluster struct {
	File
	// Path is the cluster file's path as the user gave it.
	Path string
	// Decrypted holds the values that were encrypted in the file itself.
	Decrypted []string

	Contract          version.Minor
	KubernetesVersion version.Version
	Accepted          finding.Accepted
	// Nodes are the machines that the user owns, in the order of the file.
	Nodes []*Node
	// PoolSet is in the order of the file too.
	PoolSet
}

// PoolSet holds pools that list no nodes.
type PoolSet struct {
	ClusterAPIPools []*ClusterAPIPool
	HetznerPools    []*HetznerPool
}

// SelectPools returns those that a command is for: the ones that are named, or all
// of them when neither a node nor a pool is.
func (c *Cluster) SelectPools(nodes, pools []string) *PoolSet {
	skips := func(name string) bool { return len(nodes)+len(pools) > 0 && !slices.Contains(pools, name) }
	return &PoolSet{
		ClusterAPIPools: slices.DeleteFunc(slices.Clone(c.ClusterAPIPools), func(pool *ClusterAPIPool) bool { return skips(pool.Name) }),
		HetznerPools:    slices.DeleteFunc(slices.Clone(c.HetznerPools), func(pool *HetznerPool) bool { return skips(pool.Name) }),
	}
}

// anyWorker stands for any machine of a pool that lists none. It has neither a name nor an address.
func anyWorker(c *Cluster, name Text, pool *Pool, inherited Settings) *Node {
	return &Node{
		Source: name.Source, Pool: name.Value, PoolSource: name.Source,
		Settings: inherited, Layers: [3]*Settings{{}, &pool.Settings, &c.Settings},
	}
}

// Node is one machine, with everything that it inherits.
type Node struct {
	Name    string
	Source  finding.Source
	Address string
	Machine Machine

	Pool         string
	PoolSource   finding.Source
	ControlPlane bool
	// MaxUnavailable is how many nodes of the pool may change at once.
	MaxUnavailable int

	TalosVersion version.Version
	Settings
	// Layers are the node's, the pool's and the cluster's settings as written.
	Layers [3]*Settings
}

// Role is the node's Talos machine type.
func (n *Node) Role() string {
	if n.ControlPlane {
		return "controlplane"
	}
	return "worker"
}

// Load reads a cluster file. The cluster is nil when a finding is an error.
func Load(ctx context.Context, path string) (*Cluster, finding.List) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, finding.List{finding.FileUnreadable.Errorf("there is no cluster file at %s", path).
			At(finding.Source{File: path}).Fixf("name one with -f, or start one with: talward init")}
	}
	file, err := yamlfile.Read(ctx, path)
	if err != nil {
		return nil, finding.From(err, finding.FileUnreadable)
	}
	cluster, findings := Parse(path, file.Text)
	if cluster != nil {
		cluster.Decrypted = withTaintParts(file.Secrets)
	} else if file.Encrypted {
		// Without a cluster, no caller learns what to mask.
		var secrets redact.Set
		secrets.AddFrom(path, file.Secrets...)
		for i, f := range findings {
			findings[i].Message, findings[i].Fix = secrets.ScrubAbout(path, f.Message), secrets.ScrubAbout(path, f.Fix)
		}
	}
	return cluster, findings
}

// Parse is Load for text that has been read.
func Parse(path string, text []byte) (*Cluster, finding.List) {
	root, err := yamlfile.ParseOne(path, text)
	if err != nil {
		return nil, finding.From(err, finding.Syntax)
	}
	top := finding.Source{File: path, Line: 1}
	if root == nil {
		return nil, finding.List{finding.MissingValue.Errorf("the cluster file is empty").At(top)}
	}
	if yamlfile.Get(root, "apiVersion") == nil && yamlfile.Get(root, "clusterName") != nil {
		return nil, finding.List{finding.InvalidValue.Errorf("this is a talhelper or topf file, not a talward cluster file").At(top)}
	}

	cluster := &Cluster{Path: path}
	d := &decoder{file: path}
	d.value(root, reflect.ValueOf(&cluster.File).Elem(), place{line: root.Line})
	if !d.findings.HasErrors() {
		d.validate(cluster)
	}
	if d.findings.HasErrors() {
		return nil, d.findings.Merged()
	}
	return cluster, d.findings.Merged()
}

// Resolve turns a path in the cluster file into one that can be opened.
func (c *Cluster) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.Path), filepath.FromSlash(path))
}

// ControlPlanes returns the control-plane nodes.
func (c *Cluster) ControlPlanes() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.ControlPlane })
}

// Select returns, in the order of the file, the nodes that are named and those
// of the named pools. With no names at all it returns every node.
func (c *Cluster) Select(names, pools []string) ([]*Node, error) {
	var nodeNames, poolNames []string
	for _, node := range c.Nodes {
		nodeNames = append(nodeNames, node.Name)
	}
	for _, pool := range c.Pools {
		poolNames = append(poolNames, pool.Key.Value)
	}
	for _, name := range names {
		if !slices.Contains(nodeNames, name) {
			return nil, finding.Usage.Errorf("%s has no node %q%s", c.Path, name, suggest.Hint(name, nodeNames))
		}
	}
	for _, name := range pools {
		if !slices.Contains(poolNames, name) {
			return nil, finding.Usage.Errorf("%s has no pool %q%s", c.Path, name, suggest.Hint(name, poolNames))
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool {
		return len(names)+len(pools) > 0 && !slices.Contains(names, n.Name) && !slices.Contains(pools, n.Pool)
	}), nil
}

// ParseImage reads an image block by itself.
func ParseImage(node *yaml.Node) (image Image, _ finding.List) {
	d := &decoder{}
	if node != nil {
		// A value counts as set by its line, and a tree that was built has none.
		node = yamlfile.Clone(node, func(n *yaml.Node) { n.Line = max(n.Line, 1) })
	}
	d.value(node, reflect.ValueOf(&image).Elem(), place{path: "image", line: 1})
	return image, d.findings
}

var taintText = regexp.MustCompile(`^([^=:]+)(?:=([^:]+))?:(NoSchedule|PreferNoSchedule|NoExecute)$`)

// withTaintParts adds the pieces in which a taint that is one text goes into a config.
func withTaintParts(secrets []string) []string {
	all := slices.Clone(secrets)
	for _, secret := range secrets {
		if parts := taintText.FindStringSubmatch(secret); parts != nil && parts[2] != "" {
			all = append(all, parts[1], parts[2], parts[2]+":"+parts[3])
		} else if parts != nil {
			all = append(all, parts[1])
		}
	}
	return all
}
