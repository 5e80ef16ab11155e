package machineconfig

import "testing"

func TestACredentialIsKnownByItsNameOrItsShape(t *testing.T) {
	for _, c := range []struct {
		text string
		keys []string
		want bool
	}{
		{"hunter2", []string{"auth", "password"}, true},
		{"TS_AUTHKEY=abc", []string{"environment"}, true},
		{`password = "hunter2"`, []string{"content"}, true},
		{"https://me:hunter2@example.com", nil, true},
		{"discard_unpacked_layers = false", []string{"content"}, false},
		{"true", []string{"authentication-token-webhook"}, false},
		{"gpu", []string{"registerWithTaints", "key"}, false},
		{"abcd", []string{"acceptedCAs", "crt"}, false},
	} {
		if got := IsCredential(c.text, c.keys...); got != c.want {
			t.Errorf("%q under %v: got %t", c.text, c.keys, got)
		}
	}
}
