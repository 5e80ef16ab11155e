package doctor

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/shell"
	"github.com/talward/talward/internal/gate"
	"github.com/talward/talward/internal/model/facts"
)

// What a kubelet logs when it cannot join.
var (
	unauthorized = regexp.MustCompile(`Unauthorized|asked for the client to provide credentials`)
	untrusted    = regexp.MustCompile(`x509: certificate signed by unknown authority`)
	misnamed     = regexp.MustCompile(`x509: (certificate is valid for|certificate is not valid for any names|` +
		`cannot validate certificate for)`)
	outOfDate = regexp.MustCompile(`x509: certificate has expired or is not yet valid`)
	noRoute   = regexp.MustCompile(`https://.*(dial tcp|: EOF|connection reset|Client\.Timeout|handshake timeout)`)
	anyCause  = regexp.MustCompile(unauthorized.String() + "|" + untrusted.String() + "|" + misnamed.String() + "|" +
		outOfDate.String() + "|" + noRoute.String())
)

// join says why a node is not a Ready Node.
func (e *exam) join(p *patient) {
	if p.explained || p.Unregistered || !e.Facts.Kubernetes.Reachable {
		return
	}
	tokens := e.Vitals.Kubernetes.Tokens
	badToken := tokens != nil && p.Join.Token != "" && !tokens[p.Join.Token]
	if gate.NodeHealth(p.Machine, e.Facts.Kubernetes, true) == "" {
		if p.kube.LacksCNI {
			e.cause(p, e.cni(p))
		}
		if badToken {
			e.report(p, finding.TokenRejected.Warnf("Kubernetes does not accept the node's bootstrap token, so it could not rejoin after a repair").
				Fixf("%s", e.tokenFix(p)))
		}
		return
	}

	state := "it has not joined"
	if p.registered {
		state = "its kubelet does not report"
	}
	// Such a kubelet gets through, and gives its own reason.
	if p.registered && p.kube.BootID == p.BootID && !p.conditions.Silent {
		e.cause(p, finding.NodeUnhealthy.Errorf("the Node is not Ready: %s", e.quote(p.kube.Reason)).
			Fixf("talward reboot %s\nif that does not help, %s", p.Name, e.wipe(p)))
		return
	}
	// What the configs prove comes before what a log suggests.
	line := lastLine(p.Logs["kubelet"], anyCause)
	// An endpoint that the file has just replaced is no cause while the control planes have it too.
	shared := e.findPlane(func(plane *patient) bool { return plane.Join.Endpoint == p.Join.Endpoint }) != nil
	endpoint := e.quote(cmp.Or(p.Join.Endpoint, e.Join.Endpoint))
	switch {
	case p.Join.CA != "" && p.Join.CA != e.Join.CA:
		e.cause(p, finding.WrongCA.Errorf("%s: its config has another Kubernetes CA than the cluster", state).
			Fixf("talward apply %s --accept identity-change", p.Name))
	case badToken && p.KubeletClient.Until.IsZero():
		e.cause(p, finding.TokenRejected.Errorf("%s: Kubernetes has no Secret bootstrap-token-ID that matches its cluster.token", state).
			Fixf("%s", e.tokenFix(p)))
	case p.Join.Endpoint != "" && p.Join.Endpoint != e.Join.Endpoint && p.Drifted && (!shared || noRoute.MatchString(line)):
		e.cause(p, finding.EndpointUnreachable.Errorf("%s: its config has the endpoint %s, not the file's %s%s",
			state, e.quote(p.Join.Endpoint), e.Join.Endpoint, e.logged(line)).
			Fixf("talward apply %s %s", p.Name, applyEndpoint))
	case misnamed.MatchString(line):
		e.cause(p, e.distrust(facts.OtherName, state+": the certificate at "+endpoint+" is for other names"+e.logged(line)))
	case unauthorized.MatchString(line):
		e.cause(p, finding.TokenRejected.Errorf("%s: the API server rejects the kubelet's credentials%s", state, e.logged(line)).
			Fixf("%s service kubelet restart\nif that does not help, %s", p.talosctl(), e.wipe(p)))
	case untrusted.MatchString(line):
		e.cause(p, finding.WrongCA.Errorf("%s: the kubelet does not trust the server at the endpoint%s", state, e.logged(line)).
			Fixf("see that %s leads to this cluster from the node, with nothing in between that ends TLS", endpoint))
	case outOfDate.MatchString(line):
		e.cause(p, finding.ClockWrong.Errorf("%s: to the kubelet, the API server's certificate is out of date%s", state, e.logged(line)).
			Fixf("compare the clocks of the node and the control planes with %s time", p.talosctl()))
	case line != "" || e.Vitals.Kubernetes.Endpoint.Problem != "" && !p.ControlPlane && endpoint == e.Join.Endpoint:
		e.cause(p, finding.EndpointUnreachable.Errorf("%s: the kubelet cannot reach Kubernetes%s", state, e.logged(line)).
			Fixf("let the node reach %s: check its routes and name servers, any firewall, and the load balancer", endpoint))
	default:
		e.cause(p, e.unjoined(p, state))
	}
}

// unjoined is for when nothing names a cause.
func (e *exam) unjoined(p *patient, state string) finding.Finding {
	f := finding.NodeUnhealthy.Errorf("%s, though the kubelet runs", state).Fixf("%s logs kubelet", p.talosctl())
	if e.age(p, p.Programs["kubelet"].Since) < grace {
		f.Message += "; it started less than two minutes ago, so that may pass"
	}
	if reason, unmet := p.Unmet["network"]; unmet {
		f.Message += "\nIts network is not ready: " + e.quote(reason)
	}
	f.Message += e.logged(lastLine(p.Logs["kubelet"], complaint))
	if p.Drifted {
		f.Fix = fmt.Sprintf("its config is not the file's, so first talward apply %s\nthen %s", p.Name, f.Fix)
	}
	return f
}

func (e *exam) tokenFix(p *patient) string {
	if p.Join.Token != e.Join.Token && p.Drifted {
		return fmt.Sprintf("talward apply %s --accept identity-change", p.Name)
	}
	// From 1.13 Talos does not make a manifest's object again once it is deleted.
	if plane := e.findPlane(func(plane *patient) bool { return plane.Settled() && plane.Join.Token == p.Join.Token }); plane != nil {
		return plane.talosctl() + " get manifest 00-kubelet-bootstrapping-token -o jsonpath='{.spec[0]}' | kubectl replace --force -f -"
	}
	return "give the node the cluster.token of the control planes, then talward apply --accept identity-change"
}

func (e *exam) cni(p *patient) finding.Finding {
	for _, node := range e.Facts.Kubernetes.Nodes {
		if node.Ready {
			return finding.NoCNI.Errorf("the Node is not Ready, because the CNI that other nodes have does not run on it").
				Fixf("find its pod with kubectl get pods --all-namespaces --field-selector spec.nodeName=%s", shell.Word(p.NodeName))
		}
	}
	return finding.NoCNI.Errorf("the Node is not Ready, because the cluster has no working CNI").
		Fixf("install one, such as Cilium; if there is one, see why it fails with kubectl get daemonsets --all-namespaces")
}
