// Package pki issues the certificates that Talos would issue from a config's CAs.
package pki

import (
	"crypto/tls"
	stdx509 "crypto/x509"
	"net"
	"os"
	"slices"
	"time"

	"github.com/siderolabs/crypto/x509"
)

// Pair is a certificate and its key, in PEM.
type Pair struct{ Certificate, Key []byte }

// Subject is who a certificate is for.
type Subject struct {
	Name, Group string
	// Hosts makes it a server's certificate too.
	Hosts []string
}

// Throwaway makes a CA that nobody trusts.
func Throwaway() (Pair, error) {
	ca, err := x509.NewSelfSignedCertificateAuthority()
	if err != nil {
		return Pair{}, err
	}
	return Pair{ca.CrtPEM, ca.KeyPEM}, nil
}

// Issue signs a certificate with the pair as the CA.
func (p Pair) Issue(subject Subject) (Pair, error) {
	ca, err := x509.NewCertificateAuthorityFromCertificateAndKey(&x509.PEMEncodedCertificateAndKey{Crt: p.Certificate, Key: p.Key})
	if err != nil {
		return Pair{}, err
	}
	usage := []stdx509.ExtKeyUsage{stdx509.ExtKeyUsageClientAuth}
	var ips []net.IP
	var names []string
	for _, host := range subject.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			ips = append(ips, ip)
		} else {
			names = append(names, host)
		}
	}
	if len(subject.Hosts) > 0 {
		usage = append(usage, stdx509.ExtKeyUsageServerAuth)
	}
	options := []x509.Option{
		x509.CommonName(subject.Name), x509.IPAddresses(ips), x509.DNSNames(names),
		x509.NotBefore(time.Now().Add(-time.Minute)), x509.NotAfter(time.Now().AddDate(1, 0, 0)),
		x509.KeyUsage(stdx509.KeyUsageDigitalSignature), x509.ExtKeyUsage(usage),
	}
	if subject.Group != "" {
		options = append(options, x509.Organization(subject.Group))
	}
	issued, err := x509.NewKeyPair(ca, options...)
	if err != nil {
		return Pair{}, err
	}
	return Pair{issued.CrtPEM, issued.KeyPEM}, nil
}

// Save writes both into one file at once, so that a program which reloads it never
// finds a certificate with another's key.
func (p Pair) Save(path string) error {
	if err := os.WriteFile(path+".new", slices.Concat(p.Certificate, p.Key), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// TLS returns the pair for use in a tls.Config.
func (p Pair) TLS() ([]tls.Certificate, error) {
	certificate, err := tls.X509KeyPair(p.Certificate, p.Key)
	return []tls.Certificate{certificate}, err
}

// Pool returns a pool that trusts the pair's certificate.
func (p Pair) Pool() *stdx509.CertPool {
	pool := stdx509.NewCertPool()
	pool.AppendCertsFromPEM(p.Certificate)
	return pool
}
