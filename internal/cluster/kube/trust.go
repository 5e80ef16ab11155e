package kube

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/talward/talward/internal/model/facts"
)

// inClusterName is the name by which pods know the API server. Talos puts it in every API
// server's certificate, and the endpoint's name only once the node has a config with it.
const inClusterName = "kubernetes.default.svc"

// untrusted is a server's certificate that is not accepted.
type untrusted struct {
	fault  facts.TLSFault
	reason string
	leaf   *x509.Certificate
}

func (u *untrusted) Error() string { return u.reason }

// verifier accepts a certificate from one of the roots for one of the names. The library's own check
// takes one name, and looks at the signature last, so its error does not say whose certificate it is.
func verifier(roots *x509.CertPool, names ...string) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		refuse := func(fault facts.TLSFault, format string, args ...any) error {
			return &untrusted{fault, fmt.Sprintf(format, args...), leaf}
		}
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := leaf.Verify(options)
		if err == nil {
			if slices.ContainsFunc(names, func(name string) bool { return leaf.VerifyHostname(name) == nil }) {
				return nil
			}
			return refuse(facts.OtherName, "the server's certificate is from this cluster's CA, but is not for %s", names[0])
		}
		// A certificate may begin before its CA does, and end after it.
		for _, then := range []time.Time{leaf.NotBefore, leaf.NotBefore.Add(leaf.NotAfter.Sub(leaf.NotBefore) / 2), leaf.NotAfter} {
			options.CurrentTime = then
			if chains, err := leaf.Verify(options); err == nil {
				return refuse(facts.OutOfDate, "the server's certificate is from this cluster's CA, but %s", outOfDate(chains[0]))
			}
		}
		return refuse(facts.OtherCA, "the server's certificate is from another CA (%q) than the Kubernetes CA in the secrets",
			leaf.Issuer.String())
	}
}

func outOfDate(chain []*x509.Certificate) string {
	subject, now := "it", time.Now()
	for _, certificate := range chain {
		if now.Before(certificate.NotBefore) {
			return subject + " begins only at " + certificate.NotBefore.UTC().Format(time.RFC3339)
		} else if now.After(certificate.NotAfter) {
			return subject + " ended at " + certificate.NotAfter.UTC().Format(time.RFC3339)
		}
		subject = "the CA"
	}
	return "it was out of date a moment ago"
}

// faultOf returns "" for an error that is not about trust.
func faultOf(err error) facts.TLSFault {
	if refused, ok := errors.AsType[*untrusted](err); ok {
		return refused.fault
	}
	if errors.As(err, new(tls.RecordHeaderError)) || errors.Is(err, http.ErrSchemeMismatch) {
		return facts.NotTLS
	}
	// The library has no type for an alert from the other side.
	alert, _ := errors.AsType[*net.OpError](err)
	aboutCertificate := alert != nil && alert.Op == "remote error" && slices.Contains(certificateAlerts, alert.Err.Error())
	if aboutCertificate || apierrors.IsUnauthorized(err) {
		return facts.ClientRefused
	}
	return ""
}

var certificateAlerts = []string{
	"tls: bad certificate", "tls: expired certificate", "tls: unknown certificate",
	"tls: unknown certificate authority", "tls: certificate required",
}
