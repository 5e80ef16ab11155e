package facts

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
)

// Management is one namespace of a management cluster.
type Management struct {
	// Kubeconfig is empty for the default files, and Current says that the cluster file names no context.
	Kubeconfig, Context, Server, Namespace string
	Current                                bool
	// Problems say why the rest could not be read.
	Problems finding.List

	Cluster *unstructured.Unstructured
	// Deployments, Sets and Machines are all that the namespace has, because any of them may refer to a template.
	Deployments, Sets, Machines []*unstructured.Unstructured
	// Labelled are the templates, Secrets and health checks with talward's labels for this cluster.
	Labelled []*unstructured.Unstructured
}

// Kubectl returns a command that works on the namespace.
func (m *Management) Kubectl(args ...string) string {
	command := []string{"kubectl"}
	if m.Kubeconfig != "" {
		command = append(command, "--kubeconfig", m.Kubeconfig)
	}
	return shell.Command(append(append(command, "--context", m.Context, "-n", m.Namespace), args...)...)
}

// Pool is a Cluster API pool as its management cluster has it, or a Hetzner pool as the cluster itself does.
type Pool struct {
	Name   string
	Source finding.Source
	// Management is shared by the pools of one namespace. For a Hetzner pool it has only Server and Problems.
	Management *Management
	// Karpenter is set for a Hetzner pool, and shared by them all.
	Karpenter *KarpenterState
	// Objects are in the order in which they are written.
	Objects []PoolObject
	// Problems say why the objects could not be read or would not be taken.
	Problems finding.List
}

// PoolNodes is what is on the Nodes whose machines a pool may delete.
type PoolNodes struct {
	// Problem says why Claims lacks some Nodes, and the rest was not read.
	Problem  string
	Claims   []Claims
	Longhorn Longhorn
	Tenants  Tenants
}

// PoolObject is one object of a pool.
type PoolObject struct {
	// Live is nil if the object does not exist. After is the server's answer to a
	// dry run, so it has the defaults and other managers' fields, as Live does.
	Desired, Live, After *unstructured.Unstructured
}

// Deployment returns the pool's MachineDeployment.
func (p *Pool) Deployment() PoolObject {
	for _, object := range p.Objects {
		if object.Desired.GetKind() == "MachineDeployment" {
			return object
		}
	}
	return PoolObject{}
}
