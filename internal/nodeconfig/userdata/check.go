package userdata

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"slices"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/version"
	"github.com/talward/talward/internal/nodeconfig/kubelet"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Cluster is what is known about the cluster that servers are to join. What is left out is not checked.
type Cluster struct {
	// CA is the PEM of the Kubernetes CA, or of several.
	CA []byte
	// TokenRejected says that the cluster does not know the join token, or that it has expired.
	TokenRejected bool
	// Talos is the release on the servers' image. Without it, the config must suit some release that talward knows.
	Talos version.Minor
}

// Check returns why a server with this config would not join, or should not. Errors come first.
func (c *Config) Check(cluster Cluster) finding.List {
	if c.config.IsControlPlane() {
		return c.CheckJoin(cluster)
	}
	redactor := &machineconfig.Redactor{}
	redactor.Learn(c.config)
	findings := c.validate(cmp.Or(cluster.Talos, version.Newest), redactor)
	for talos := version.Newest - 1; cluster.Talos == 0 && talos >= version.OldestContract && findings.HasErrors(); talos-- {
		if older := c.validate(talos, redactor); !older.HasErrors() {
			findings = older
		}
	}
	for i, f := range findings {
		findings[i].Message, findings[i].Fix = scrub(&redactor.Values, f.Message), scrub(&redactor.Values, f.Fix)
	}
	return append(c.CheckJoin(cluster), findings...).Merged()
}

// validate returns what Talos, booted from a cloud image, and then its kubelet would reject.
func (c *Config) validate(talos version.Minor, redactor *machineconfig.Redactor) finding.List {
	findings := c.config.Validate(machineconfig.Target{Talos: machineconfig.LastKnown(talos), NoDryRun: true}, redactor)
	if !findings.HasErrors() {
		for _, problem := range kubelet.Check(c.kubelet(talos)) {
			findings.Add(problem.Finding)
		}
	}
	return findings
}

// CheckJoin is the part of Check that is about joining, for a config that has been validated elsewhere.
func (c *Config) CheckJoin(cluster Cluster) finding.List {
	if c.config.IsControlPlane() {
		return finding.List{finding.UserDataControlPlane.Errorf("the user data is a control plane's config: " +
			"every server would join etcd, and its pods could read the cluster's keys").
			At(c.config.Get("machine.type").Source()).Fixf(useWorkerConfig)}
	}
	findings := slices.Concat(c.checkCA(cluster.CA), c.checkToken(cluster), c.checkIdentity())
	if _, err := c.Amend(nil); err != nil {
		findings.Add(finding.From(err, finding.UserDataInvalid)...)
	}
	return findings
}

func (c *Config) checkCA(clusterCA []byte) finding.List {
	trusted := publicKeys(c.config.KubernetesCAs())
	if len(trusted) == 0 {
		return finding.List{finding.UserDataWrongCA.Errorf("the user data has no Kubernetes CA, " +
			"so the kubelet cannot trust the API server").Fixf(useWorkerConfig)}
	}
	isTrusted := func(key []byte) bool {
		return slices.ContainsFunc(trusted, func(other []byte) bool { return bytes.Equal(key, other) })
	}
	if own := publicKeys(clusterCA); len(own) > 0 && !slices.ContainsFunc(own, isTrusted) {
		return finding.List{finding.UserDataWrongCA.Errorf("the user data has another cluster's CA, " +
			"so the kubelet would not trust this API server").
			At(c.config.Get("cluster.ca.crt").Source()).Fixf("make the worker config from this cluster's secrets")}
	}
	return nil
}

// publicKeys identifies certificates by their keys, which outlast a renewal.
func publicKeys(bundle []byte) (keys [][]byte) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			keys = append(keys, certificate.RawSubjectPublicKeyInfo)
		}
	}
	return keys
}

func (c *Config) checkToken(cluster Cluster) finding.List {
	var f finding.Finding
	switch id := c.TokenID(); {
	case id == "":
		f = finding.UserDataToken.Errorf("cluster.token in the user data is absent, or is not a bootstrap token")
	case cluster.TokenRejected:
		f = finding.UserDataToken.Errorf("the cluster does not accept the join token %s: it does not know it, or the token has expired", id)
	default:
		return nil
	}
	return finding.List{f.At(c.config.Get("cluster.token").Source()).
		Fixf("set cluster.token to that of the control planes' config, which does not expire")}
}

// checkIdentity finds what keeps the cloud controller from matching a Node with its server.
func (c *Config) checkIdentity() (findings finding.List) {
	for _, name := range []machineconfig.Value{c.config.Get("machine.network.hostname"), c.flag("hostname-override")} {
		if name.Text() != "" {
			findings.Add(finding.UserDataHostname.Errorf("%s gives every server one hostname, "+
				"and the cloud controller finds a server by its Node's name", name.Field()).
				At(name.Source()).Fixf("take it out: Hetzner gives each server its name"))
		}
	}
	for _, id := range []machineconfig.Value{c.config.Get("machine.kubelet.extraConfig.providerID"), c.flag("provider-id")} {
		if id.Text() != "" {
			findings.Add(finding.UserDataHostname.Errorf("%s gives every server one provider id", id.Field()).
				At(id.Source()).Fixf("take it out: the cloud controller sets it"))
		}
	}
	if skip := c.config.Get("machine.kubelet.skipNodeRegistration"); skip.Bool() {
		findings.Add(finding.UserDataInvalid.Errorf("with %s no server would become a Node", skip.Field()).At(skip.Source()).Fixf("take it out"))
	}
	return findings
}
