package talhelper

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/project/render"
)

// A template of talhelper's reads the node's generated config, which a template of talward's
// cannot. This file keeps an action all the same where talward knows the value by another
// name, so that an installer image goes on following the cluster file.

// spelling maps what a source's template reads to the expression for it in a .tpl patch.
type spelling map[string]string

var installerURLSpelling = spelling{".ID": ".Node.Schematic", ".Version": ".Node.TalosVersion"}

// configSpelling is for patches, labels and annotations.
func (r *reader) configSpelling(n *node) spelling {
	names := spelling{
		".MachineConfig.MachineInstall.InstallImage":    ".Node.Installer",
		".MachineConfig.MachineKubelet.KubeletImage":    `(print "` + constants.KubeletImage + `:" .Cluster.KubernetesVersion)`,
		".MachineConfig.MachineNetwork.NetworkHostname": ".Node.Name",
		".MachineConfig.MachineType":                    ".Node.Role",
		".ClusterConfig.ClusterName":                    ".Cluster.Name",
		".ClusterConfig.ControlPlane.Endpoint":          ".Cluster.Endpoint",
	}
	if own := n.get("installImage"); own != nil {
		names[".MachineConfig.MachineInstall.InstallImage"] = r.env.expression(own.Value)
	}
	return names
}

// expression spells a marked text as one operand. A variable of the source's is not in
// scopeOf, so an action that needs one fails there, and is evaluated as before.
func (e *environment) expression(text string) string {
	operands := []string{"print"}
	marks := mark.FindAllString(text, -1)
	for i, literal := range mark.Split(text, -1) {
		if literal != "" {
			operands = append(operands, strconv.Quote(literal))
		}
		if i < len(marks) {
			operands = append(operands, "("+e.behind(marks[i]).spelt()+")")
		}
	}
	return "(" + strings.Join(operands, " ") + ")"
}

// scopeOf returns what a .tpl patch will see of a node, as far as the spellings use it.
func (r *reader) scopeOf(n *node) render.Scope {
	// Without an installer no action that reads it gives the same as before.
	installer, _ := n.Installer(r.talos.Value)
	role := "worker"
	if n.ControlPlane {
		role = "controlplane"
	}
	p := r.project
	return render.Scope{
		Cluster: render.ClusterScope{Name: p.Name.Value, Endpoint: p.Endpoint.Value, KubernetesVersion: p.Kubernetes.Value},
		Node: render.NodeScope{
			Name: n.Name, Role: role, TalosVersion: r.talos.Value, Schematic: installer.Schematic, Installer: installer.Reference,
		},
	}
}

var (
	action    = regexp.MustCompile(`(?s)(\{\{(?:-\s)?)(.*?)((?:\s-)?\}\})`)
	fieldPath = regexp.MustCompile(`(?:\.\w+)+`)
	lineBreak = regexp.MustCompile(`\s*\n\s*`)
)

// follow fills a template in, with a mark for each action that a .tpl patch can do itself.
// result is what the template gives in the source, over scope. whole says that no other is left.
func (r *reader) follow(ctx context.Context, n *node, text, result string, scope any, names spelling) (marked string, whole bool) {
	evaluate := func(text string, scope any) (string, bool) {
		output, _, err := r.project.Evaluate(ctx, finding.Source{}, text, scope)
		return output, err == nil
	}
	own := r.scopeOf(n)
	whole = true
	text = action.ReplaceAllStringFunc(text, func(found string) string {
		parts := action.FindStringSubmatch(found)
		pipeline := lineBreak.ReplaceAllString(strings.TrimSpace(parts[2]), " ")
		translated := fieldPath.ReplaceAllStringFunc(pipeline, func(path string) string {
			if name, known := names[path]; known {
				return name
			}
			return path
		})
		// Neither half of an if or a range stands by itself, so these fail for them.
		before, ran := evaluate("{{ "+pipeline+" }}", scope)
		after, runs := evaluate("{{ "+translated+" }}", own)
		if !ran || !runs || r.env.resolve(before) != after || translated == pipeline || mark.MatchString(pipeline) {
			// What reads nothing of the config, such as an escaped brace, has nothing to follow.
			whole = whole && ran && !fieldPath.MatchString(pipeline)
			return found
		}
		return parts[1] + strconv.Quote(r.env.markOf(&variable{value: after, pipeline: translated})) + parts[3]
	})
	if marked, ran := evaluate(text, scope); ran && r.env.resolve(marked) == r.env.resolve(result) {
		return marked, whole
	}
	return result, false
}

// followVersion has the variable that a version is taken from stand for that version in
// patches. Otherwise the project would have the version twice, and an upgrade would miss one.
func (r *reader) followVersion(marked, version, name string) {
	used := r.env.in(marked)
	if len(used) != 1 || used[0].pipeline != "" {
		return
	}
	switch v := used[0]; v.value {
	case version:
		v.pipeline = name
	case strings.TrimPrefix(version, "v"):
		v.pipeline = `trimPrefix "v" ` + name
	}
}

// frozen notes a template whose result stands in the project as it is today.
func (r *reader) frozen(source finding.Source) {
	r.report(finding.NotImported.Notef("this template has been evaluated, and its result will not follow later changes").At(source).
		Fixf("to keep it a template, move it to a .tpl patch, which sees .Cluster, .Pool, .Node and .Data"))
}
