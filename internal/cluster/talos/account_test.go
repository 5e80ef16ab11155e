package talos

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talward/talward/internal/model/secrets"
)

func TestADialerFollowsARotatingCertificate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		serial := int64(1)
		account, err := NewAccount(t.Context(), func(context.Context) (secrets.Credentials, error) {
			if serial == 0 {
				return secrets.Credentials{}, errors.New("no answer")
			}
			public, private, _ := ed25519.GenerateKey(rand.Reader)
			template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
			certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
			key, _ := x509.MarshalPKCS8PrivateKey(private)
			text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
			return secrets.Credentials{CA: text, Certificate: text, Key: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})}, err
		})
		if err != nil {
			t.Fatal(err)
		}
		dialer := account.Dialer(nil, time.Second)
		for _, step := range []struct {
			source, used int64
			after        time.Duration
		}{{2, 1, time.Second}, {2, 2, time.Minute}, {0, 2, time.Minute}, {3, 3, time.Minute}} {
			serial = step.source
			time.Sleep(step.after)
			if used := account.refresh(t.Context(), *dialer).certificate.Leaf.SerialNumber.Int64(); used != step.used {
				t.Errorf("%+v: certificate %d is used", step, used)
			}
		}
	})
}
