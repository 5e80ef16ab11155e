// Package importer writes a talward project from a description of a cluster that
// another tool manages. The packages below it read those tools' files, or the
// nodes themselves.
//
// A reader says, node by node, which fields and patches make its config. This
// package finds what the nodes have in common, lifts that to the pool or the
// cluster, and proves by rendering that the result is still the same.
package importer

import (
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/safefile"
	"github.com/talward/talward/internal/base/sops"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Project is a cluster on its way into talward.
type Project struct {
	// From names the source, for the first line of the cluster file.
	From                       string
	Name, Endpoint, Kubernetes *yaml.Node
	Contract                   version.Minor
	Nodes                      []*Node

	// Secrets is the value of the secrets key.
	Secrets *yaml.Node
	// Bundle is nil when the secrets could only be had by running a program.
	Bundle *secrets.Bundle
	// Data is the cluster's data key.
	Data *yaml.Node
	// Files are written beside the cluster file and the patches.
	Files []File

	// SealedKeys names the keys of the cluster file whose values were encrypted,
	// and Seal who may decrypt them.
	SealedKeys []string
	Seal       sops.Keys
	// Private says that the cluster file has a secret in clear.
	Private bool

	Redactor *machineconfig.Redactor
	Findings finding.List
}

// File is a file of the new project.
type File struct {
	Path string
	Text []byte
	// Seal is set for text that must be encrypted before it is written.
	Seal *sops.Keys
	// Private is for secrets in clear: Git ignores the file, and only its owner can read it.
	Private bool
}

// Copy returns a source file under a new name, still encrypted if it was.
func Copy(source yamlfile.File, path string) File {
	if source.Encrypted {
		return File{Path: path, Text: source.Sealed}
	}
	return File{Path: path, Text: source.Text}
}

func (f File) stored() safefile.File {
	if f.Private {
		return safefile.File{Path: f.Path, Data: f.Text, Mode: safefile.Private}
	}
	return safefile.File{Path: f.Path, Data: f.Text, Mode: safefile.Public}
}

// Node is one machine.
type Node struct {
	Name         string
	Address      *yaml.Node
	ControlPlane bool
	// Comment stands above the node in the cluster file.
	Comment string
	// Settings holds talward's own fields, as a node in the cluster file would.
	Settings *yaml.Node
	// Patches are in the order in which the source applies them.
	Patches []Use
	// Want is the config that the node must end up with. Left nil, it is what its
	// settings and patches give in that order.
	Want *machineconfig.Config

	pool *pool
}

// Set sets one of talward's own fields.
func (n *Node) Set(value *yaml.Node, keys ...string) {
	n.Settings = yamlfile.Set(n.Settings, value, keys...)
}

// Patch is a patch file. Nodes that use the same one share the pointer.
type Patch struct {
	// File has a Path when the source had one. Otherwise Topic names it.
	File
	Topic string
}

// Use is a patch as it comes out for one node.
type Use struct {
	*Patch
	Parsed *machineconfig.Patch
	// Own says that the patch is about this machine. It stays with a node that is alone
	// in its pool, or the next node there would inherit its addresses.
	Own bool
}

// Library hands out one Patch for each distinct text.
type Library struct{ patches map[string]*Patch }

// Use returns the shared patch that equals the given one, parsed from what its
// text comes to for this node. Errors point at the source.
func (l *Library) Use(patch Patch, resolved []byte, source finding.Source) (Use, error) {
	key := patch.Path + "\x00" + patch.Topic + "\x00" + string(patch.Text)
	if l.patches[key] == nil {
		if l.patches == nil {
			l.patches = map[string]*Patch{}
		}
		l.patches[key] = &patch
	}
	parsed, err := machineconfig.ParsePatch(source.File, resolved, func(line int) int { return source.Line + line })
	return Use{Patch: l.patches[key], Parsed: parsed}, err
}

// Version returns a version for the cluster file, with the comment that it had in
// the source. Renovate's hints stand above the key.
func Version(parsed version.Version, key, value *yaml.Node) *yaml.Node {
	node := yamlfile.String(parsed.String())
	if node.Line, node.LineComment = value.Line, value.LineComment; strings.Contains(key.HeadComment, "renovate:") {
		node.LineComment = key.HeadComment[strings.LastIndex(key.HeadComment, "\n")+1:]
	}
	return node
}

// Marshal writes documents the way people do, with their comments.
func Marshal(documents ...*yaml.Node) ([]byte, error) {
	var text []byte
	for i, document := range documents {
		part, err := yaml.Dump(yamlfile.Clone(document, yamlfile.KeepText),
			yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
		if err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, "---\n"...)
		}
		text = append(text, part...)
	}
	return text, nil
}

// KeepHostname returns the patch for a node whose name the source leaves to DHCP
// or to Talos.
func KeepHostname(contract version.Minor) Patch {
	text := "# These nodes get their hostname from DHCP or from Talos, not from their key in the cluster file.\n"
	if !contract.Has(version.NetworkDocuments) {
		text += "machine:\n  network:\n    hostname:\n      $patch: delete\n"
	} else {
		text += "apiVersion: v1alpha1\nkind: HostnameConfig\nauto: stable\nhostname:\n  $patch: delete\n"
	}
	return Patch{Topic: "automatic-hostname", File: File{Text: []byte(text)}}
}
