package repair

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/run/session"
)

// ownGates are those that the command line has no need of, since it runs outside the cluster
// and somebody watches it.
func (a *attempt) ownGates(ctx context.Context, s *session.Session) (finding.List, error) {
	name := s.Nodes[0].Name
	stranded, err := a.OwnPod.Ask(ctx, a.repair.Spec.NodeName, "run talward repair "+name)
	if err != nil {
		return nil, err
	}
	findings := slices.Concat(keepsAPI(s.Facts, name, a.Access.Kubernetes.Host, s.Desired.Cluster.Endpoint.Value), stranded)
	if least := a.repair.Spec.MinUptime; least != nil {
		findings.Add(upFor(s.Facts.Machine(name), least.Duration, s.Facts.Taken)...)
	}
	return findings.On(name), nil
}

// keepsAPI refuses a control plane without which the controller would have no API server.
func keepsAPI(seen *facts.Cluster, name string, endpoints ...string) finding.List {
	m := seen.Machine(name)
	if !m.ControlPlane {
		return nil
	}
	refuse := func(why string) finding.List {
		return finding.List{finding.ControllerStranded.Errorf("%s, and the controller cannot finish a repair without Kubernetes", why).
			Fixf("talward repair %s", name)}
	}
	serves := func(other facts.Machine) bool {
		// A network policy may keep the controller from every API server's own port.
		return other.Name != name && (other.ServesAPI || !seen.SeesAPIServers() && other.Etcd.Healthy())
	}
	if !slices.ContainsFunc(seen.ControlPlanes(), serves) {
		return refuse("no other control plane serves the API")
	}
	own := append([]string{m.Address}, seen.Kubernetes.Nodes[m.NodeName].InternalIPs...)
	for _, endpoint := range endpoints {
		if parsed, err := url.Parse(endpoint); err == nil && slices.Contains(own, parsed.Hostname()) {
			return refuse("the node's address is the endpoint " + endpoint)
		}
	}
	return nil
}

// upFor goes by the oldest of the machine's services. Its Node says nothing new until its kubelet is back.
func upFor(m facts.Machine, least time.Duration, now time.Time) finding.List {
	var up time.Duration
	for _, program := range m.Programs {
		if !program.Since.IsZero() {
			up = max(up, now.Sub(program.Since))
		}
	}
	if up >= least {
		return nil
	}
	return finding.List{finding.RecentlyBooted.Errorf("the machine booted %s ago, and has %s to recover by itself",
		up.Round(time.Second), least).
		Fixf("try again after that")}
}
