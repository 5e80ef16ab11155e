package doctor

import (
	"time"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/facts"
)

// Authority is a CA of the secrets bundle.
type Authority struct {
	Name     string
	Validity facts.Validity
	Source   finding.Source
}

// The CAs that talosctl can rotate.
const (
	talosCA      = "Talos"
	kubernetesCA = "Kubernetes"
)

// ending reports on a certificate in the last tenth of its life, or past it. Talos
// renews at half of it and the kubelet by nine tenths, so by then one has failed to.
func (e *exam) ending(what string, v facts.Validity) (finding.Finding, bool) {
	left, date := v.Until.Sub(e.Facts.Taken), v.Until.UTC().Format(time.DateOnly)
	switch {
	case v.Until.IsZero() || left > min(v.Until.Sub(v.From)/10, 180*day):
		return finding.Finding{}, false
	case left <= 0:
		return finding.CertificateExpiry.Errorf("%s ended %s ago, on %s", what, span(-left), date), true
	}
	return finding.CertificateExpiry.Warnf("%s ends in %s, on %s", what, span(left), date), true
}

func (e *exam) authorities() {
	for _, ca := range e.Authorities {
		f, ending := e.ending("the "+ca.Name+" CA", ca.Validity)
		if !ending {
			continue
		}
		f = f.Fixf("sign a new certificate with the same key and subject, put it in the secrets, then talward apply --accept identity-change")
		switch {
		case ca.Name == talosCA && f.Severity == finding.Error:
			f = f.Fixf("no node accepts a connection any more: check this workstation's clock; " +
				"if it is right, sign a new certificate with the same key " +
				"and subject, put it in the secrets, and reinstall the nodes from their consoles")
		case len(e.planes) == 0 || f.Severity == finding.Error:
		case ca.Name == talosCA:
			f = f.Fixf("%s rotate-ca --kubernetes=false shows the steps; put the new CA in the secrets afterwards", e.planes[0].talosctl())
		case ca.Name == kubernetesCA:
			f = f.Fixf("%s rotate-ca --talos=false shows the steps; put the new CA in the secrets afterwards", e.planes[0].talosctl())
		}
		e.findings.Add(f.At(ca.Source))
		e.outage = e.outage || f.Severity == finding.Error && !e.Facts.Kubernetes.Reachable
	}
}

func (e *exam) certificates(p *patient) {
	if p.explained {
		return
	}
	if f, ending := e.ending("the certificate of its Talos API", p.TalosAPI); ending && p.ControlPlane {
		e.cause(p, f.Fixf("talward reboot %s", p.Name))
	} else if ending {
		e.cause(p, f.Fixf("let it reach port 50001 of a control plane, where trustd renews it"))
	}
	if f, ending := e.ending("the certificate of its API server", p.APIServer); ending {
		e.cause(p, f.Fixf("talward reboot %s", p.Name))
	}
	if f, ending := e.ending("the kubelet's client certificate", p.KubeletClient); ending {
		e.cause(p, f.Fixf("%s service kubelet restart", p.talosctl()))
	}
}
