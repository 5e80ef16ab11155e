package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhichSecretsLetAKubeletIn(t *testing.T) {
	for _, c := range []struct {
		key, value string
		want       bool
	}{
		{"expiration", "", true},
		{"expiration", "2999-01-01T00:00:00Z", true},
		{"expiration", "1999-01-01T00:00:00Z", false},
		{"expiration", "tomorrow", false},
		{"usage-bootstrap-authentication", "", false},
		{"token-id", "ghijkl", false},
	} {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "bootstrap-token-abcdef"}, Type: corev1.SecretTypeBootstrapToken,
			Data: map[string][]byte{"token-id": []byte("abcdef"), "token-secret": []byte("rest"), "usage-bootstrap-authentication": []byte("true")},
		}
		secret.Data[c.key] = []byte(c.value)
		if token, ok := tokenIn(secret); ok != c.want || ok && token != "abcdef.rest" {
			t.Errorf("%s=%q gives %q and %t", c.key, c.value, token, ok)
		}
	}
}
