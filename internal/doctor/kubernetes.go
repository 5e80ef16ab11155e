package doctor

import (
	"slices"

	"github.com/talward/talward/internal/finding"
	"github.com/talward/talward/internal/machineconfig"
)

// kubernetes covers the API as a whole.
func (e *exam) kubernetes() {
	kubernetes := e.Snapshot.Kubernetes
	if kubernetes.Reachable && e.Vitals.Kubernetes.EndpointDown {
		e.findings.Add(finding.EndpointUnreachable.Warnf("from this workstation, Kubernetes answers on a control plane's own address, but not at %s", e.Join.Endpoint).
			Fixf("check the endpoint's DNS name, load balancer or shared address: new workers join through it"))
	}
	if kubernetes.Reachable || e.outage {
		return
	}
	e.outage = true
	if len(e.planes) > 0 && !slices.ContainsFunc(e.planes, func(p *patient) bool { return !p.explained }) && e.findings.HasErrors() {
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
	e.findings.Add(f)
}
