package doctor

import (
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// applyEndpoint gives the nodes the file's endpoint, which the planner takes for a change of identity.
var applyEndpoint = "--accept " + string(finding.IdentityChange)

// kubernetes covers the API as a whole.
func (e *exam) kubernetes() {
	kubernetes := e.Facts.Kubernetes
	if kubernetes.Reachable {
		e.endpoint()
	}
	if kubernetes.Reachable || e.outage {
		return
	}
	e.outage = true
	if len(e.planes) > 0 && !slices.ContainsFunc(e.planes, func(p *patient) bool { return !p.explained }) && e.findings.HasErrors() {
		return
	}
	if kubernetes.Fault != "" {
		e.findings.Add(e.distrust(kubernetes.Fault, "Kubernetes cannot be used: "+e.quote(kubernetes.Problem)))
		return
	}
	f := finding.KubernetesUnreachable.Errorf("Kubernetes does not answer at %s: %s", e.Join.Endpoint, e.quote(kubernetes.Problem)).
		Fixf("check this workstation's route to the endpoint")
	if p := e.findPlane(func(p *patient) bool { return p.Programs[machineconfig.APIServer].Healthy }); p != nil {
		f.Message += "\nTalos sees a ready API server on " + p.Name + "."
	} else if p := e.findPlane(func(p *patient) bool { return p.Etcd.Healthy() && !p.explained }); p != nil {
		f.Message += "\netcd works, but no API server is ready."
		f.Fix = e.podLog(p, machineconfig.APIServer)
	}
	e.findings.Add(e.unlessUnderWay(f))
}

// formerEndpoint returns a control plane that has yet to get the file's endpoint, or nil.
func (e *exam) formerEndpoint() *patient {
	return e.findPlane(func(p *patient) bool { return p.Join.Endpoint != "" && p.Join.Endpoint != e.Join.Endpoint && p.Drifted })
}

// endpoint is for one that fails others, while talward gets through.
func (e *exam) endpoint() {
	seen := e.Vitals.Kubernetes.Endpoint
	if seen.Problem == "" {
		return
	}
	message := "talward gets through to Kubernetes, but kubectl on this workstation would fail at " +
		e.Join.Endpoint + ": " + e.quote(seen.Problem)
	f := finding.EndpointUnreachable.Warnf("%s", message).
		Fixf("check the endpoint's DNS name, load balancer or virtual IP: new workers join through it")
	if seen.Fault != "" {
		f.Fix = e.distrust(seen.Fault, message).Fix
	}
	if p := e.formerEndpoint(); p != nil {
		f.Message += "\nThe file's endpoint is not applied: " + p.Name + " has " + e.quote(p.Join.Endpoint) + "."
		if seen.Fault != facts.OtherName {
			f.Fix = "if the new one is meant, see that it leads to the control planes, then talward apply " + applyEndpoint
		}
	}
	e.findings.Add(f)
}

// distrust gives each way in which TLS fails its own code and cure.
func (e *exam) distrust(fault facts.TLSFault, message string) finding.Finding {
	leadsElsewhere := "see that " + e.Join.Endpoint + " leads to port 6443 of this cluster's control planes, " +
		"with nothing in between that ends TLS"
	otherCA := e.findPlane(func(p *patient) bool { return p.Join.CA != "" && p.Join.CA != e.Join.CA })
	switch {
	case fault == facts.OtherName && e.formerEndpoint() != nil:
		return finding.EndpointUnreachable.Errorf("%s", message).
			Fixf("an API server gets the name with its node's config: talward apply %s", applyEndpoint)
	case fault == facts.OtherName:
		return finding.EndpointUnreachable.Errorf("%s", message).
			Fixf("add the endpoint's host to the names in the API server's certificate, or %s", leadsElsewhere)
	case fault == facts.OutOfDate:
		return finding.CertificateExpiry.Errorf("%s", message).Fixf("check this workstation's clock, and then those of the control planes")
	case otherCA != nil && fault != facts.NotTLS:
		return finding.WrongCA.Errorf("%s\nThe config of %s has another Kubernetes CA than the secrets.", message, otherCA.Name).
			Fixf("if the CA was rotated, put the new one in the secrets")
	case fault == facts.ClientRefused:
		return finding.KubernetesUnreachable.Errorf("%s\n"+
			"The server does not accept a certificate that talward has just made from the secrets.", message).
			Fixf("compare this workstation's clock with those of the control planes, and %s", leadsElsewhere)
	case fault == facts.OtherCA:
		return finding.WrongCA.Errorf("%s", message).Fixf("%s", leadsElsewhere)
	}
	return finding.EndpointUnreachable.Errorf("%s", message).Fixf("%s", leadsElsewhere)
}
