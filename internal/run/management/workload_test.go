package management

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestAPoolsKubeconfigGivesOnlyWhatItHolds(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	config, err := inlineConfig(encode(`{apiVersion: v1, kind: Config, current-context: a, ` +
		`contexts: [{name: a, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: "https://127.0.0.1:6443", certificate-authority-data: Y2E=}}],
  users: [{name: u, user: {client-certificate-data: Y3J0, client-key-data: a2V5, tokenFile: token, exec: {command: login}}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join([]string{config.Host, string(config.CAData), string(config.CertData), string(config.KeyData)}, " ")
	if got != "https://127.0.0.1:6443 ca crt key" {
		t.Errorf("got %s", got)
	}
	if config.ExecProvider != nil || config.BearerTokenFile != "" {
		t.Error("a command or a file was taken over")
	}
	for _, value := range []string{"", "%", encode("hunter2: [")} {
		if _, err := inlineConfig(value); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", value, err)
		}
	}
}
