package secrets

import (
	stdx509 "crypto/x509"
	"fmt"
	"time"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
)

// clockSkew is how far a certificate is backdated, for nodes whose clock is
// behind the workstation's.
const clockSkew = time.Hour

// Credentials are a client certificate with the CA of the servers that it is
// for, all in PEM.
type Credentials struct {
	CA, Certificate, Key []byte
}

// TalosAdmin issues an os:admin certificate for the Talos API.
func (b *Bundle) TalosAdmin(lifetime time.Duration) (Credentials, error) {
	return issue(b.Certs.OS, "talward", string(role.Admin), lifetime)
}

// KubernetesAdmin issues a cluster administrator's certificate.
func (b *Bundle) KubernetesAdmin(name string, lifetime time.Duration) (Credentials, error) {
	return issue(b.Certs.K8s, name, constants.KubernetesAdminCertOrganization, lifetime)
}

func issue(issuer *x509.PEMEncodedCertificateAndKey, name, group string, lifetime time.Duration) (Credentials, error) {
	ca, err := x509.NewCertificateAuthorityFromCertificateAndKey(issuer)
	if err != nil {
		return Credentials{}, fmt.Errorf("reading the CA: %w", err)
	}
	now := time.Now()
	pair, err := x509.NewKeyPair(ca,
		x509.CommonName(name),
		x509.Organization(group),
		x509.NotBefore(now.Add(-clockSkew)),
		x509.NotAfter(now.Add(lifetime)),
		x509.KeyUsage(stdx509.KeyUsageDigitalSignature),
		// apid rejects a client certificate that has any other usage.
		x509.ExtKeyUsage([]stdx509.ExtKeyUsage{stdx509.ExtKeyUsageClientAuth}),
	)
	if err != nil {
		return Credentials{}, fmt.Errorf("issuing a client certificate: %w", err)
	}
	return Credentials{CA: issuer.Crt, Certificate: pair.CrtPEM, Key: pair.KeyPEM}, nil
}
