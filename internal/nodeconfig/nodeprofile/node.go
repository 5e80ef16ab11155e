package nodeprofile

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"github.com/talward/talward/api/v1alpha1"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/spec"
)

// Node is what Kubernetes and the agent show of a node.
type Node struct {
	Name, Address   string
	Labels          map[string]string
	OSImage, BootID string
	// Layout is from the Node's annotation.
	Layout   string
	Cordoned bool
	// Capacity is the bytes of huge pages that the kubelet advertises, by page size.
	Capacity map[uint64]uint64
	// Report is nil if there is none.
	Report *v1alpha1.NodeReportStatus
}

// NodeOf takes from a Node all that a verdict depends on.
func NodeOf(node *corev1.Node) Node {
	n := Node{
		Name: node.Name, Labels: node.Labels, OSImage: node.Status.NodeInfo.OSImage, BootID: node.Status.NodeInfo.BootID,
		Layout: node.Annotations[v1alpha1.LayoutAnnotation], Cordoned: node.Spec.Unschedulable, Capacity: map[uint64]uint64{},
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			n.Address = cmp.Or(n.Address, address.Address)
		}
	}
	n.Address = cmp.Or(n.Address, n.Name)
	for _, size := range facts.PageSizes {
		amount := node.Status.Capacity[corev1.ResourceName(corev1.ResourceHugePagesPrefix+facts.PageSize(size))]
		n.Capacity[size] = uint64(amount.Value())
	}
	return n
}

// Expiry is when a report stops being believed.
func Expiry(report *v1alpha1.NodeReportStatus) time.Time {
	return report.Time.Add(time.Duration(report.ValidSeconds) * time.Second)
}

// Current reports whether a report is recent. One from far in the future would outlive its agent.
func Current(report *v1alpha1.NodeReportStatus, now time.Time) bool {
	return now.Sub(report.Time.Time).Abs() < time.Duration(report.ValidSeconds)*time.Second
}

// Kubelet returns the settings of the running kubelet, or nil if they are unknown.
func (n Node) Kubelet(now time.Time) *facts.CPUSettings {
	if n.Report == nil || n.Report.BootID != n.BootID || !Current(n.Report, now) || n.Report.Kubelet == nil {
		return nil
	}
	return new(settingsOf(n.Report.Kubelet))
}

func settingsOf(k *v1alpha1.KubeletSettings) facts.CPUSettings {
	return facts.CPUSettings{
		Policy: k.CPUManagerPolicy, Reserved: cpuList(k.ReservedSystemCPUs).String(),
		TopologyPolicy: k.TopologyManagerPolicy, TopologyScope: k.TopologyManagerScope,
	}.Normal()
}

// cpuList takes what is no list for an empty one. The parser alone would make a set of every number in a range.
func cpuList(text string) cpuset.CPUSet {
	if text = strings.ReplaceAll(text, " ", ""); !spec.IsCPUList(text) {
		return cpuset.New()
	}
	set, _ := cpuset.Parse(text)
	return set
}

func (n Node) host() facts.Topology {
	host := facts.Topology{NUMANodes: map[int]facts.NUMANode{}, Pages: map[facts.PagePool]facts.Pages{}, Siblings: map[int]string{}}
	if n.Report == nil {
		return host
	}
	for _, node := range n.Report.NUMANodes {
		host.NUMANodes[int(node.ID)] = facts.NUMANode{CPUs: cpuList(node.CPUs).String(), Memory: uint64(node.MemoryBytes)}
		for _, size := range facts.PageSizes {
			if count, offered := node.HugePages[facts.PageSize(size)]; offered {
				host.Pages[facts.PagePool{NUMANode: int(node.ID), Size: size}] = facts.Pages{Total: uint64(max(count, 0))}
			}
		}
	}
	for _, text := range n.Report.Cores {
		core := cpuList(text)
		list := core.String()
		for _, cpu := range core.UnsortedList() {
			host.Siblings[cpu] = list
		}
	}
	return host
}

var (
	talosImage   = regexp.MustCompile(`(?i)^talos\b`)
	imageVersion = regexp.MustCompile(`\(v1\.(\d{1,3})\.`)
)

func (p *Profile) isTalos(n Node) bool {
	return p.spec.OS == v1alpha1.OSTalos || p.spec.OS == "" && talosImage.MatchString(n.OSImage)
}

// usesDocuments says which layout a patch must have. Kubernetes shows only Talos's version, and
// a node that was upgraded to 1.14 keeps the old layout, so there it is a guess.
func (p *Profile) usesDocuments(n Node) (documents, guessed bool) {
	for _, layout := range []string{n.Layout, p.spec.Layout} {
		if documents = strings.EqualFold(layout, v1alpha1.LayoutDocuments); documents || strings.EqualFold(layout, v1alpha1.LayoutV1alpha1) {
			return documents, false
		}
	}
	if match := imageVersion.FindStringSubmatch(n.OSImage); match != nil {
		minor, _ := strconv.Atoi(match[1])
		documents = version.Minor(minor).Has(version.KubernetesDocuments)
	}
	return documents, documents
}
