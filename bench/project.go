//go:build linux

package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

const (
	controlPlanes = 3
	talos         = "v1.13.9"
	kubernetes    = "v1.34.3"
	endpoint      = "https://127.90.0.1:6443"

	sharedPatch = `machine:
  sysctls:
    vm.swappiness: "1"
  kubelet:
    extraConfig:
      maxPods: 200
cluster:
  network:
    podSubnets: [10.128.0.0/10]
`
	// linkPatch makes every worker's v1alpha1 document, as well as its LinkConfig, differ from the others'.
	linkPatch = `machine:
  nodeLabels:
    example.com/name: "{{ .Node.Name }}"
---
apiVersion: v1alpha1
kind: LinkConfig
name: eth0
addresses: [{address: "{{ .Node.Address }}/16"}]
routes: [{gateway: 198.18.0.1}]
`
)

// project is one cluster, to be written for talward and for its peers.
type project struct {
	nodes int
	// ownPatches gives each worker a patch from a template. Its addresses are not loopback, so it is only for offline commands.
	ownPatches bool
}

func (p project) node(i int) (name, address string) {
	network := "127.90"
	if p.ownPatches {
		network = "198.18"
	}
	if address = fmt.Sprintf("%s.%d.%d", network, i/250, i%250+2); i < controlPlanes {
		return fmt.Sprint("cp", i+1), address
	}
	return fmt.Sprint("w", i-controlPlanes+1), address
}

// list formats a line for each node from one index to another, from its name and address.
func (p project) list(format string, from, to int) string {
	var text strings.Builder
	for i := from; i < to; i++ {
		name, address := p.node(i)
		fmt.Fprintf(&text, format+"\n", name, address)
	}
	return text.String()
}

func (p project) files() map[string]string {
	const talwardNode = "      %s: {address: %s}"
	workerPatches := "[]"
	if p.ownPatches {
		workerPatches = "[link.yaml.tpl]"
	}
	return map[string]string{
		"all/shared.yaml": sharedPatch,
		"link.yaml.tpl":   linkPatch,
		"cluster.yaml": fmt.Sprintf(`apiVersion: talward.dev/v1alpha1
kind: Cluster
name: bench
endpoint: %s
talos: {version: %s, contract: v1.13}
kubernetes: {version: %s}
install: {disk: {serial: "*-system"}}
patches: [all/shared.yaml]
pools:
  control:
    controlPlane: true
    nodes:
%s  workers:
    maxUnavailable: %d
    patches: %s
    nodes:
%s`, endpoint, talos, kubernetes,
			p.list(talwardNode, 0, controlPlanes), rebootAtOnce, workerPatches, p.list(talwardNode, controlPlanes, p.nodes)),

		// topf sets no hostname by itself.
		"all/hostname.yaml.tpl": "apiVersion: v1alpha1\nkind: HostnameConfig\nauto: \"off\"\nhostname: {{ .Node.Host }}\n",
		"topf.yaml": fmt.Sprintf("clusterName: bench\nclusterEndpoint: %s\ntalosVersion: %s\nkubernetesVersion: %s\nnodes:\n%s%s",
			endpoint, talos[1:], kubernetes[1:],
			p.list("  - {host: %s, ip: %s, role: control-plane}", 0, controlPlanes),
			p.list("  - {host: %s, ip: %s, role: worker}", controlPlanes, p.nodes)),

		"talconfig.yaml": fmt.Sprintf("clusterName: bench\nendpoint: %s\ntalosVersion: %s\nkubernetesVersion: %s\n"+
			"patches: [\"@all/shared.yaml\"]\nnodes:\n%s%s", endpoint, talos, kubernetes,
			p.list("  - {hostname: %s, ipAddress: %s, installDisk: /dev/sda, controlPlane: true}", 0, controlPlanes),
			p.list("  - {hostname: %s, ipAddress: %s, installDisk: /dev/sda}", controlPlanes, p.nodes)),
	}
}

// write saves a project and more files in a new folder, with the secrets that all share.
func (b *bench) write(p project, more map[string]string) (dir string, err error) {
	secrets, err := os.ReadFile(filepath.Join(b.dir, "secrets.yaml"))
	if err != nil {
		return "", err
	}
	if dir, err = os.MkdirTemp(b.dir, ""); err != nil {
		return "", err
	}
	if err := os.Mkdir(filepath.Join(dir, "all"), 0o700); err != nil {
		return "", err
	}
	files := p.files()
	files["secrets.yaml"] = string(secrets)
	maps.Copy(files, more)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	return dir, nil
}
