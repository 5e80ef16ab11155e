// Package live reads a running cluster into a project. It only reads.
package live

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	talosconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"go.yaml.in/yaml/v4"
	"golang.org/x/sync/errgroup"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
	"github.com/talward/talward/internal/cluster/kube"
	"github.com/talward/talward/internal/cluster/talos"
	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
	"github.com/talward/talward/internal/nodeconfig/machineconfig"
)

// Options say how to reach the cluster.
type Options struct {
	Talosconfig, Context string
	// Nodes are addresses to look at besides those that the cluster itself lists.
	Nodes   []string
	Timeout time.Duration
	// Age lists the recipients to encrypt secrets for.
	Age []string
}

// machine is a node that answered.
type machine struct {
	facts.Machine
	config  *machineconfig.Config
	members map[string][]string
	// node is its Node, if Kubernetes has one.
	node facts.Node
}

type scanner struct {
	Options
	dialer   *talos.Dialer
	parser   machineconfig.Parser
	redactor *machineconfig.Redactor
}

func hostOf(endpoint string) string {
	endpoint = strings.TrimPrefix(endpoint, "https://")
	if host, _, err := net.SplitHostPort(endpoint); err == nil {
		return host
	}
	return endpoint
}

// connect returns the addresses that the talosconfig names.
func (s *scanner) connect() (endpoints, nodes []string, err error) {
	whole := finding.Source{File: s.Talosconfig}
	text, err := yamlfile.ReadText(s.Talosconfig)
	if err != nil {
		return nil, nil, err
	}
	var config talosconfig.Config
	if yaml.Unmarshal(text, &config) != nil {
		return nil, nil, finding.InvalidValue.Errorf("this is not a talosconfig").At(whole)
	}
	if s.Context == "" {
		s.Context = config.Context
	}
	chosen := config.Contexts[s.Context]
	if chosen == nil {
		return nil, nil, finding.InvalidValue.Errorf("the talosconfig has no context %q", s.Context).At(whole)
	}
	s.redactor.Values.Add(chosen.Key)
	var credentials secrets.Credentials
	parts := map[*[]byte]string{&credentials.CA: chosen.CA, &credentials.Certificate: chosen.Crt, &credentials.Key: chosen.Key}
	for target, encoded := range parts {
		if *target, err = base64.StdEncoding.DecodeString(encoded); err != nil || encoded == "" {
			return nil, nil, finding.InvalidValue.Errorf("context %s has no client certificate; a cluster that Omni manages cannot be imported",
				s.Context).At(whole)
		}
	}
	for _, endpoint := range chosen.Endpoints {
		endpoints = append(endpoints, hostOf(endpoint))
	}
	if nodes = slices.Concat(s.Nodes, chosen.Nodes); len(endpoints)+len(nodes) == 0 {
		return nil, nil, finding.MissingValue.Errorf("context %s names no endpoint", s.Context).At(whole).
			Fixf("name a control plane with --nodes ADDRESS")
	}
	s.dialer, err = talos.NewDialer(credentials, endpoints, s.Timeout)
	return endpoints, nodes, err
}

// read returns the first of the addresses at which a configured node answers.
func (s *scanner) read(ctx context.Context, addresses ...string) (*machine, error) {
	err := errors.New("it has no address")
	for _, address := range addresses {
		var m *machine
		if m, err = s.readAt(ctx, address); err == nil {
			return m, nil
		}
	}
	return nil, err
}

func (s *scanner) readAt(ctx context.Context, address string) (*machine, error) {
	conn, err := s.dialer.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if conn.Maintenance {
		return nil, errors.New("it is in maintenance mode")
	}
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeout)
	defer cancel()
	m := &machine{Machine: facts.Machine{Address: address}}
	if err := conn.Read(ctx, &m.Machine); err != nil {
		return nil, err
	}
	if m.config, err = s.parser.Parse(m.Active.Bytes); err != nil {
		return nil, err
	}
	s.redactor.Learn(m.config)
	m.members, err = conn.Members(ctx)
	return m, err
}

// lead is a node that something lists, with its addresses in the order of trust.
type lead struct {
	name      string
	addresses []string
}

func (s *scanner) readAll(ctx context.Context, leads []lead) ([]*machine, []error) {
	machines, problems := make([]*machine, len(leads)), make([]error, len(leads))
	var group errgroup.Group
	group.SetLimit(128)
	for i, l := range leads {
		group.Go(func() error {
			machines[i], problems[i] = s.read(ctx, l.addresses...)
			return nil
		})
	}
	_ = group.Wait()
	return machines, problems
}

// discover finds every node: those of Kubernetes, those of Talos's cluster
// discovery, and those that the user names.
func (s *scanner) discover(ctx context.Context) (machines []*machine, bundle *secrets.Bundle, findings finding.List, err error) {
	endpoints, named, err := s.connect()
	if err != nil {
		return nil, nil, nil, err
	}
	var given []lead
	for _, address := range slices.Concat(named, endpoints) {
		given = append(given, lead{address, []string{address}})
	}
	first, problems := s.readAll(ctx, given)
	i := slices.IndexFunc(first, func(m *machine) bool { return m != nil && m.config.IsControlPlane() })
	if i < 0 {
		reason := "only workers answer"
		if problem := cmp.Or(problems...); problem != nil {
			reason = talos.Reason(problem)
		}
		return nil, nil, nil, finding.NodeUnreachable.Errorf("no control plane gives its config: %s", reason).
			Fixf("the talosconfig needs the os:admin role; name a control plane with --nodes ADDRESS")
	}
	if bundle, err = bundleOf(first[i].config); err != nil {
		return nil, nil, nil, err
	}

	// An endpoint may be a virtual IP, so the cluster's own word on addresses comes first.
	addresses := map[string][]string{}
	kubernetes := s.readKubernetes(ctx, first[i], bundle)
	for name, node := range kubernetes.Nodes {
		addresses[short(name)] = node.InternalIPs
	}
	for name, listed := range first[i].members {
		addresses[short(name)] = append(addresses[short(name)], listed...)
	}
	if !kubernetes.Reachable {
		findings.Add(finding.NotImported.Warnf("Kubernetes does not answer (%s), so nodes that only it knows are missing, "+
			"and so are the workers' roles, restricted labels and taints", kubernetes.Problem).
			Fixf("import again once it answers; or name any such node with --nodes ADDRESS, and add what the first plan would take off a Node"))
	}
	var listed []lead
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		listed = append(listed, lead{name, addresses[name]})
	}
	second, secondProblems := s.readAll(ctx, listed)
	leads, problems := slices.Concat(listed, given), slices.Concat(secondProblems, problems)
	for j, m := range slices.Concat(second, first) {
		if m == nil {
			// A listed node may still answer at an address that the user gave.
			if !slices.ContainsFunc(first, func(o *machine) bool { return o != nil && short(o.NodeName) == leads[j].name }) {
				findings.Add(finding.NotImported.Warnf("%s is left out, as it cannot be read: %s", leads[j].name, talos.Reason(problems[j])).
					Fixf("bring it back and import again, or add it to a pool by hand"))
			}
		} else if !slices.ContainsFunc(machines, func(o *machine) bool { return o.BootID == m.BootID }) {
			m.node = kubernetes.Nodes[m.NodeName]
			machines = append(machines, m)
		}
	}
	return machines, bundle, findings, nil
}

func short(name string) string {
	name, _, _ = strings.Cut(strings.ToLower(name), ".")
	return name
}

func (s *scanner) readKubernetes(ctx context.Context, plane *machine, bundle *secrets.Bundle) facts.Kubernetes {
	credentials, err := bundle.KubernetesAdmin("talward", time.Hour)
	var client *kube.Client
	if err == nil {
		own := net.JoinHostPort(plane.Address, plane.config.APIServerPort())
		client, err = kube.New(plane.config.Get("cluster.controlPlane.endpoint").Text(), []string{own}, credentials, s.Timeout)
	}
	if err != nil {
		return facts.Kubernetes{Problem: err.Error()}
	}
	defer client.Close()
	return client.Read(ctx, "")
}

// Where each of a config's credentials stands in a secrets bundle.
var bundlePaths = map[string]string{
	"cluster.id": "cluster.id", "cluster.secret": "cluster.secret",
	"cluster.token": "secrets.bootstraptoken", "machine.token": "trustdinfo.token",
	"cluster.secretboxEncryptionSecret": "secrets.secretboxencryptionsecret",
	"cluster.aescbcEncryptionSecret":    "secrets.aescbcencryptionsecret",
	"machine.ca.crt":                    "certs.os.crt", "machine.ca.key": "certs.os.key",
	"cluster.etcd.ca.crt": "certs.etcd.crt", "cluster.etcd.ca.key": "certs.etcd.key",
	"cluster.ca.crt": "certs.k8s.crt", "cluster.ca.key": "certs.k8s.key", "cluster.serviceAccount.key": "certs.k8sserviceaccount.key",
	"cluster.aggregatorCA.crt": "certs.k8saggregator.crt", "cluster.aggregatorCA.key": "certs.k8saggregator.key",
}

// bundleOf recovers the secrets from a control plane's config.
func bundleOf(config *machineconfig.Config) (*secrets.Bundle, error) {
	var tree *yaml.Node
	for _, credential := range config.Credentials() {
		path, value := bundlePaths[credential.Setting], credential.Content
		if strings.HasPrefix(path, "certs.") && value != "" {
			value = base64.StdEncoding.EncodeToString([]byte(value + "\n"))
		}
		tree = yamlfile.Set(tree, yamlfile.String(value), strings.Split(path, ".")...)
	}
	text, err := yamlfile.Marshal(tree)
	if err != nil {
		return nil, err
	}
	return secrets.Parse("the control plane's config", text)
}
