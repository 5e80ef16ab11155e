package pki

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
)

func issued(t *testing.T, subject Subject) (ca, pair Pair, leaf *x509.Certificate) {
	t.Helper()
	ca, err := Throwaway()
	if err != nil {
		t.Fatal(err)
	}
	if pair, err = ca.Issue(subject); err != nil {
		t.Fatal(err)
	}
	certificates, err := pair.TLS()
	if err != nil {
		t.Fatal(err)
	}
	return ca, pair, certificates[0].Leaf
}

func TestACertificateServesOnlyItsHostsAndOnlyUnderItsCA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ca, _, leaf := issued(t, Subject{Name: "apid", Hosts: []string{"cp1", "127.0.0.2", "::1"}})
		for host, want := range map[string]bool{"cp1": true, "127.0.0.2": true, "::1": true, "apid": false, "127.0.0.3": false} {
			if _, err := leaf.Verify(x509.VerifyOptions{Roots: ca.Pool(), DNSName: host}); (err == nil) != want {
				t.Errorf("%s: got %v", host, err)
			}
		}
		other, _, _ := issued(t, Subject{Name: "apid"})
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: other.Pool(), DNSName: "cp1"}); err == nil {
			t.Error("another CA vouches for it")
		}
	})
}

func TestEveryCertificateIsAClientsAndOneWithHostsAServersToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, subject := range map[string]Subject{
			"CN=ann":            {Name: "ann"},
			"CN=ann,O=os:admin": {Name: "ann", Group: "os:admin"},
			"CN=etcd":           {Name: "etcd", Hosts: []string{"cp1"}},
		} {
			ca, _, leaf := issued(t, subject)
			if leaf.Subject.String() != name {
				t.Errorf("got %s, want %s", leaf.Subject, name)
			}
			for usage, want := range map[x509.ExtKeyUsage]bool{x509.ExtKeyUsageClientAuth: true, x509.ExtKeyUsageServerAuth: subject.Hosts != nil} {
				if _, err := leaf.Verify(x509.VerifyOptions{Roots: ca.Pool(), KeyUsages: []x509.ExtKeyUsage{usage}}); (err == nil) != want {
					t.Errorf("%s, for %v: got %v", name, usage, err)
				}
			}
		}
	})
}

func TestSavingReplacesTheCertificateAndItsKeyInOneFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "pair.pem")
	for _, name := range []string{"first", "second"} {
		_, pair, leaf := issued(t, Subject{Name: name})
		if err := pair.Save(path); err != nil {
			t.Fatal(err)
		}
		if loaded, err := tls.LoadX509KeyPair(path, path); err != nil || !loaded.Leaf.Equal(leaf) {
			t.Errorf("the %s pair is not in the file: %v", name, err)
		}
	}
	if files, err := os.ReadDir(dir); err != nil || len(files) != 1 {
		t.Errorf("got %v, %v", files, err)
	}
}
