package plan

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"

	hetznerv1 "github.com/talward/talward/api/hetzner/v1"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
	"github.com/talward/talward/internal/nodeconfig/userdata"
	"github.com/talward/talward/internal/project/hetznerpool"
	"github.com/talward/talward/internal/project/manifest"
)

// outdates reports whether a change makes Karpenter replace a server. It is nil for a change that never does.
type outdates func(facts.NodeClaim) bool

func everyServer(facts.NodeClaim) bool { return true }

// compareHetzner fills in what is written, and how many servers Karpenter will then find drifted.
func (p *Pool) compareHetzner(desired *hetznerpool.Pool, redactor *machineconfig.Redactor) {
	claims := p.Seen.Karpenter.ClaimsOf(p.Name)
	fingerprint := userdata.Of(desired.Config).Fingerprint()
	otherConfig := func(claim facts.NodeClaim) bool {
		// A claim without one has no server yet, or is taken over as it is.
		was := claim.Annotations[hetznerv1.AnnotationUserDataHash]
		return was != "" && was != fingerprint
	}
	replaced := map[string]bool{}
	add := func(object facts.PoolObject, change Change, test outdates) {
		change.Document, change.Cost = idOf(object.Desired).String(), CostInPlace
		for _, claim := range claims {
			if test != nil && test(claim) {
				change.Cost, replaced[claim.Name] = CostRoll, true
			}
		}
		p.Changes = append(p.Changes, change)
	}

	p.Action = ActionNone
	for _, object := range p.Seen.Objects {
		known := len(p.Changes)
		switch isSecret := manifest.IsSecret(object.Desired); {
		case object.Live == nil && isSecret:
			add(object, Change{Op: OpAdd}, otherConfig)
		case object.Live == nil:
			add(object, Change{Op: OpAdd}, nil)
		default:
			for _, change := range objectChanges(object.Live, object.After, redactor) {
				switch {
				case isSecret && change.Field == "data."+hetznerpool.SecretKey:
					configChanges(object.Live, desired.Config, change, redactor, func(change Change, counts bool) {
						add(object, change, func(claim facts.NodeClaim) bool { return counts && otherConfig(claim) })
					})
				case strings.HasPrefix(change.Field, "spec.userData"):
					add(object, change, otherConfig)
				default:
					add(object, change, driftOf(object, change))
				}
			}
		}
		if len(p.Changes) > known {
			p.Writes, p.Action = append(p.Writes, object), ActionApply
		}
	}
	for _, claim := range claims {
		if replaced[claim.Name] && claim.NodeName != "" {
			p.Going.Nodes, p.Going.Count = append(p.Going.Nodes, claim.NodeName), p.Going.Count+1
		}
	}
	p.Replicas, p.ReplicasAfter, p.Rolls = int64(len(claims)), int64(len(claims)), int64(len(replaced))
	if p.Rolls > 0 {
		p.Action = ActionRoll
	} else if facts.Named(p.Seen.Karpenter.NodePools, p.Name) == nil {
		p.Action = ActionCreate
	}
}

// configChanges opens up a change of the Secret's data, and says of each part whether it counts as drift.
func configChanges(
	secret *unstructured.Unstructured, desired *machineconfig.Config, whole Change, redactor *machineconfig.Redactor, add func(Change, bool),
) {
	raw, _ := base64.StdEncoding.DecodeString(textAt(secret, "data", hetznerpool.SecretKey))
	text, err := userdata.Decode(raw)
	var live *machineconfig.Config
	if err == nil {
		live, err = machineconfig.Parse(text)
	}
	if err != nil {
		add(whole, true)
		return
	}
	redactor.Learn(live)
	differences := machineconfig.Diff(live, desired)
	if len(differences) == 0 {
		add(whole, false)
	}
	for _, difference := range differences {
		change := describe(redactor, difference, machineconfig.Effect{})
		if difference.Value().Document.ID != machineconfig.Legacy {
			change.Field = strings.TrimSuffix(change.Document+"."+change.Field, ".")
		}
		add(change, !userdata.IsJoinToken(difference.Value()))
	}
}

// classDrift are the fields of a class that the provider compares with every server.
var classDrift = regexp.MustCompile(`^spec\.(imageSelector|networkID|enablePublicIPv[46])\b`)

// driftOf goes by the rules of Karpenter and of the provider.
func driftOf(object facts.PoolObject, change Change) outdates {
	within := func(section string) bool { return machineconfig.Within(change.Field, section) }
	switch isClass := object.Desired.GetKind() == hetznerv1.Kind; {
	case !isClass && within("spec.template.spec.requirements"):
		return unmet(object.After)
	case !isClass && within("spec.template") && change.Old+change.New != "{}":
		return everyServer
	case !isClass:
	case within("spec.imageSelector") && keepsImages(object):
	case classDrift.MatchString(change.Field), within("spec.labels") && change.Op != OpRemove:
		return everyServer
	case within("spec.firewallIDs"):
		had, _ := manifest.Lookup(object.Live.Object, "spec", "firewallIDs").([]any)
		wants, _ := manifest.Lookup(object.After.Object, "spec", "firewallIDs").([]any)
		// Firewalls act on the public interface.
		private := manifest.Lookup(object.After.Object, "spec", "enablePublicIPv4") == false &&
			manifest.Lookup(object.After.Object, "spec", "enablePublicIPv6") == false
		if !private && slices.ContainsFunc(wants, func(id any) bool { return !slices.Contains(had, id) }) {
			return everyServer
		}
	case within("spec.locations"):
		locations, _, _ := unstructured.NestedStringSlice(object.After.Object, "spec", "locations")
		return func(claim facts.NodeClaim) bool {
			// The zone is the location, or a datacenter in it.
			location, _, _ := strings.Cut(cmp.Or(claim.Labels[corev1.LabelTopologyRegion], claim.Labels[corev1.LabelTopologyZone]), "-")
			return location != "" && !slices.Contains(locations, location)
		}
	}
	return nil
}

// keepsImages reports whether a class's selector is only narrowed, by labels that its images have.
// Any other change may pick a snapshot that only Hetzner knows of.
func keepsImages(object facts.PoolObject) bool {
	var live, after hetznerv1.HCloudNodeClass
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if convert(object.Live.Object, &live) != nil || convert(object.After.Object, &after) != nil {
		return false
	}
	resolved := meta.FindStatusCondition(live.Status.Conditions, hetznerv1.ConditionImagesReady)
	if resolved == nil || resolved.Status != metav1.ConditionTrue || resolved.ObservedGeneration != live.Generation {
		return false
	}
	was, is := live.Spec.ImageSelector, after.Spec.ImageSelector
	has := func(all, wanted labels.Set) bool { return labels.SelectorFromValidatedSet(wanted).Matches(all) }
	return was.Family == is.Family && was.Version == is.Version && has(is.Selector, was.Selector) &&
		!slices.ContainsFunc(live.Status.ResolvedImages, func(image hetznerv1.ResolvedImage) bool { return !has(image.Labels, is.Selector) })
}

var operators = map[corev1.NodeSelectorOperator]selection.Operator{
	corev1.NodeSelectorOpIn: selection.In, corev1.NodeSelectorOpNotIn: selection.NotIn,
	corev1.NodeSelectorOpExists: selection.Exists, corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	corev1.NodeSelectorOpGt: selection.GreaterThan, corev1.NodeSelectorOpLt: selection.LessThan,
}

// unmet finds the servers that a NodePool's requirements rule out. One that cannot be judged rules out all.
func unmet(nodePool *unstructured.Unstructured) outdates {
	var claim struct {
		Requirements []corev1.NodeSelectorRequirement `json:"requirements"`
	}
	fields, _ := manifest.Lookup(nodePool.Object, "spec", "template", "spec").(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &claim) != nil {
		return everyServer
	}
	selector := labels.NewSelector()
	for _, given := range claim.Requirements {
		requirement, err := labels.NewRequirement(given.Key, operators[given.Operator], given.Values)
		if err != nil {
			return everyServer
		}
		selector = selector.Add(*requirement)
	}
	return func(claim facts.NodeClaim) bool { return !selector.Matches(labels.Set(claim.Labels)) }
}
