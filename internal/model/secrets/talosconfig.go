package secrets

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	talosconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"go.yaml.in/yaml/v4"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/base/yamlfile"
)

// FromTalosconfig returns the certificate of a talosconfig's current context, and
// refuses one that could not see an operation through.
func (b *Bundle) FromTalosconfig(path string) (Credentials, error) {
	source := finding.Source{File: path}
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return Credentials{}, err
	}
	// The parser's errors can quote the key, and Talos's own reader crashes on an empty context.
	var config talosconfig.Config
	if yaml.Unmarshal(text, &config) != nil || config.Contexts[config.Context] == nil {
		return Credentials{}, finding.InvalidValue.Errorf("this is not a talosconfig with a current context").At(source)
	}
	current := config.Contexts[config.Context]
	if current.Auth.SideroV1 != nil {
		return Credentials{}, finding.Refuse(finding.NotAuthorized.Errorf("this talosconfig signs in through Omni, " +
			"which does not let its users reset a machine").At(source).
			Fixf("in Omni, remove the machine from its cluster, which resets it, and add it again"))
	}
	credentials := Credentials{CA: b.Certs.OS.Crt}
	credentials.Certificate, _ = base64.StdEncoding.DecodeString(current.Crt)
	credentials.Key, _ = base64.StdEncoding.DecodeString(current.Key)
	pair, err := tls.X509KeyPair(credentials.Certificate, credentials.Key)
	if err != nil {
		return Credentials{}, finding.InvalidValue.Errorf("the current context has no client certificate with its key").At(source)
	}

	const fix = "leave --talosconfig out, and talward makes a certificate from the secrets; or get one with talward talosconfig"
	refuse := func(format string, args ...any) (Credentials, error) {
		return Credentials{}, finding.Refuse(finding.NotAuthorized.Errorf(format, args...).At(source).Fixf(fix))
	}
	switch leaf := pair.Leaf; {
	case !slices.Contains(leaf.Subject.Organization, string(role.Admin)):
		return refuse("the certificate has the role %s, and changing or resetting a node takes %s",
			strings.Join(leaf.Subject.Organization, " and "), role.Admin)
	case time.Until(leaf.NotAfter) < time.Hour:
		return refuse("the certificate is valid only until %s, so it may not see the operation through",
			leaf.NotAfter.UTC().Format(time.DateTime))
	case !b.issued(leaf):
		return refuse("the certificate is not from this cluster's CA")
	}
	return credentials, nil
}

func (b *Bundle) issued(leaf *x509.Certificate) bool {
	ca, err := b.Certs.OS.GetCert()
	return err == nil && leaf.CheckSignatureFrom(ca) == nil
}
