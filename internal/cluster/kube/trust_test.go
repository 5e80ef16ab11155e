package kube

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/talward/talward/internal/model/facts"
	"github.com/talward/talward/internal/model/secrets"
)

// sign makes a certificate that is good for an hour either side of a moment. Without a CA it is one, for a year.
func sign(t *testing.T, ca *tls.Certificate, around time.Duration, names ...string) *tls.Certificate {
	t.Helper()
	public, key, _ := ed25519.GenerateKey(nil)
	then := time.Now().Add(around)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: then.Add(-time.Hour), NotAfter: then.Add(time.Hour)}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	if ca == nil {
		template.IsCA, template.BasicConstraintsValid = true, true
		template.NotBefore, template.NotAfter = then.AddDate(-1, 0, 0), then.AddDate(1, 0, 0)
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, public, ca.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func TestEachFailureOfTLSHasItsOwnCause(t *testing.T) {
	ours, theirs := sign(t, nil, 0), sign(t, nil, 0)
	admin := sign(t, ours, 0)
	key, _ := x509.MarshalPKCS8PrivateKey(admin.PrivateKey)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	credentials := secrets.Credentials{
		CA: encode("CERTIFICATE", ours.Leaf.Raw), Certificate: encode("CERTIFICATE", admin.Leaf.Raw), Key: encode("PRIVATE KEY", key),
	}

	serve := func(certificate *tls.Certificate, status int) string {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "{}")
		}))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		t.Cleanup(server.Close)
		if certificate == nil {
			server.Start()
		} else {
			server.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
			server.StartTLS()
		}
		return server.Listener.Addr().String()
	}
	const host = "127.0.0.1"
	ok := func(certificate *tls.Certificate) string { return serve(certificate, http.StatusOK) }
	hangsUp, err := new(net.ListenConfig).Listen(t.Context(), "tcp", host+":0")
	if err != nil {
		t.Fatal(err)
	}
	defer hangsUp.Close()
	go func() {
		for conn, err := hangsUp.Accept(); err == nil; conn, err = hangsUp.Accept() {
			_ = conn.Close()
		}
	}()
	dead, oldEndpoint := hangsUp.Addr().String(), ok(sign(t, ours, 0, inClusterName, "old.example"))

	for name, c := range map[string]struct {
		endpoint, controlPlane string
		// client is talward's own fault, and others that of whoever has only the endpoint.
		client, others facts.TLSFault
		says           string
	}{
		"all is well": {endpoint: ok(sign(t, ours, 0, inClusterName, host))},
		"a new endpoint": {
			endpoint: oldEndpoint, others: facts.OtherName, says: "from this cluster's CA, but is not for 127.0.0.1",
		},
		"a new endpoint that is not up": {endpoint: dead, controlPlane: oldEndpoint},
		"a kubelet's certificate":       {endpoint: ok(sign(t, ours, 0, "w1")), client: facts.OtherName, others: facts.OtherName},
		"another cluster": {
			endpoint: ok(sign(t, theirs, 0, inClusterName, host)), client: facts.OtherCA, others: facts.OtherCA, says: "another CA",
		},
		"another CA, name and date": {
			endpoint: ok(sign(t, theirs, -48*time.Hour, "other.example")), client: facts.OtherCA, others: facts.OtherCA,
		},
		"another cluster at the endpoint":  {endpoint: ok(sign(t, theirs, 0, host)), controlPlane: oldEndpoint, others: facts.OtherCA},
		"another CA behind a dead address": {endpoint: dead, controlPlane: ok(sign(t, theirs, 0, inClusterName)), client: facts.OtherCA},
		"ended": {
			endpoint: ok(sign(t, ours, -48*time.Hour, host)), client: facts.OutOfDate, others: facts.OutOfDate, says: "it ended at",
		},
		"not begun": {
			endpoint: ok(sign(t, ours, 48*time.Hour, host)), client: facts.OutOfDate, others: facts.OutOfDate, says: "it begins only at",
		},
		"plain HTTP": {endpoint: ok(nil), client: facts.NotTLS, others: facts.NotTLS},
		"it refuses talward": {
			endpoint: serve(sign(t, ours, 0, host), http.StatusUnauthorized), client: facts.ClientRefused, others: facts.ClientRefused,
		},
	} {
		client, err := New("https://"+c.endpoint, strings.Fields(c.controlPlane), credentials, 5*time.Second)
		if err != nil {
			t.Fatal(err)
		}
		if seen := client.Read(t.Context(), ""); seen.Fault != c.client || seen.Reachable != (c.client == "") {
			t.Errorf("%s: the client sees %+v, want the fault %q", name, seen, c.client)
		}
		seen := client.ReadEndpoint(t.Context())
		if seen.Fault != c.others || !strings.Contains(seen.Problem, c.says) || (seen.Problem == "") != (name == "all is well") {
			t.Errorf("%s: the endpoint shows %+v, want the fault %q and %q", name, seen, c.others, c.says)
		}
		client.Close()
	}
}
