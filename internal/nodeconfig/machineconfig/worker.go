package machineconfig

import (
	"encoding/base64"
	"slices"

	"github.com/talward/talward/internal/base/yamlfile"
)

// KubeletSettings returns the kubelet's config as it was written, and its flags.
func (c *Config) KubeletSettings() (config map[string]any, flags map[string][]string, err error) {
	if value := c.Get("machine.kubelet.extraConfig"); value.Exists() {
		err = value.Node.Decode(&config)
	}
	return config, c.Get("machine.kubelet.extraArgs").Flags(), err
}

// Flags reads an extraArgs, in which a flag has one value or a list of them.
func (v Value) Flags() map[string][]string {
	flags := map[string][]string{}
	for flag, value := range v.Entries() {
		for leaf := range value.Leaves() {
			if !yamlfile.IsList(leaf.Node) {
				flags[flag] = append(flags[flag], leaf.Text())
			}
		}
	}
	return flags
}

// KubernetesCAs returns, as PEM, every CA that the kubelet accepts from the API server.
func (c *Config) KubernetesCAs() (pem []byte) {
	for _, ca := range append(c.Get("cluster.acceptedCAs").Items(), c.Get("cluster.ca")) {
		decoded, _ := base64.StdEncoding.DecodeString(ca.Get("crt").Text())
		pem = append(append(pem, decoded...), '\n')
	}
	document := c.Document(ID{Kind: "KubeAPIServerCAConfig"}).Root()
	for _, ca := range append(document.Get("acceptedCAs").Items(), document.Get("issuingCA", "cert")) {
		pem = slices.Concat(pem, []byte(ca.Text()+"\n"))
	}
	return pem
}
