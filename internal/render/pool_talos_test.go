package render

import (
	"strings"
	"testing"

	"github.com/talward/talward/internal/yamlfile"
)

func TestCredentialsInAPoolsPatch(t *testing.T) {
	for text, want := range map[string]string{
		"machine: {registries: {config: {r: {auth: {username: u, password: hunter2}}}}}": "machine.registries.config.r.auth.password",
		"{kind: ExtensionServiceConfig, environment: [TS_AUTHKEY=abc, PORT=80]}":         "environment",
		`machine: {files: [{content: 'password = "hunter2"'}]}`:                          "machine.files.content",
		"machine: {files: [{content: 'discard_unpacked_layers = false'}]}":               "",
		"machine: {kubelet: {extraArgs: {authentication-token-webhook: 'true'}}}":        "",
		"machine: {kubelet: {extraConfig: {registerWithTaints: [{key: gpu}]}}}":          "",
		"machine: {nodeLabels: {secrets: vault}, acceptedCAs: [{crt: abcd}]}":            "",
	} {
		tree, err := yamlfile.ParseOne("", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(credentialsIn(tree, nil), " "); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
