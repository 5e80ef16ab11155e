package factory

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/talward/talward/internal/base/finding"
	"github.com/talward/talward/internal/model/spec"
	"github.com/talward/talward/internal/nodeconfig/schematic"
)

// node has the image on line 2 of its file.
func node(t *testing.T, image string) *spec.Node {
	t.Helper()
	cluster, findings := spec.Parse("f", []byte(`{apiVersion: talward.dev/v1alpha1, kind: Cluster, name: c, endpoint: "https://c",
kubernetes: {version: 1.34.3}, talos: {version: 1.12.6, contract: 1.12},
pools: {p: {nodes: {a: {address: a}}}}, image: {`+image+"}}"))
	if cluster == nil {
		t.Fatal(findings)
	}
	return cluster.Nodes[0]
}

func TestAddress(t *testing.T) {
	for image, want := range map[string]string{
		"":                                 "https://factory.talos.dev",
		"factory: f.example.com:8443/path": "https://f.example.com:8443",
		"factory: 10.0.0.1:8080":           "https://10.0.0.1:8080",
		"factory: localhost.example.com":   "https://localhost.example.com",
		"factory: localhost:8080":          "http://localhost:8080",
		"factory: '[::1]:8080'":            "http://[::1]:8080",
		"factory: mirror.example.com, factoryURL: 'http://f.example.com/a/'": "http://f.example.com/a",
	} {
		if got := Address(node(t, image).Image); got != want {
			t.Errorf("%s: got %s", image, got)
		}
	}
}

func TestMediaFor(t *testing.T) {
	const board = "overlay: {name: rpi_generic, image: siderolabs/sbc-raspberrypi}"
	for _, c := range []struct{ image, arch, want string }{
		{"", "", "F/metal-amd64.iso P/metal-amd64 F/metal-amd64.raw.zst"},
		{"secureBoot: true", "arm64", "F/metal-arm64-secureboot.iso P/metal-arm64-secureboot F/metal-arm64-secureboot.raw.zst"},
		{board, "", "F/metal-arm64.raw.xz"},
		{board, "amd64", ""},
		{"platform: gcp", "", "F/gcp-amd64.raw.tar.gz"},
		{"platform: equinixMetal", "", "P/equinixMetal-amd64"},
		{"platform: equinixMetal, factory: f.example.com", "", "https://f.example.com/pxe/ID/equinixMetal-amd64"},
		{"platform: aws, factory: mirror.example.com, factoryURL: 'https://factory.talos.dev'", "", "F/aws-amd64.raw.xz"},
		{"installer: example.com/installer", "", ""},
	} {
		n := node(t, c.image)
		installer, _ := schematic.InstallerFor(n.Image, n.TalosVersion)
		m := MediaFor(n.Image, n.TalosVersion, c.arch)
		all := append(strings.Fields(m.ISO+" "+m.PXE+" "+m.DiskImage), "")
		got := strings.ReplaceAll(strings.Join(all, " "), installer.Schematic+"/v1.12.6", "ID")
		got = strings.NewReplacer("https://factory.talos.dev/image/ID", "F", "https://pxe.factory.talos.dev/pxe/ID", "P").Replace(got)
		if strings.TrimSpace(got) != c.want || ISO(n.Image, n.TalosVersion, c.arch) != all[0] {
			t.Errorf("%s %s: got %s", c.image, c.arch, got)
		}
	}
}

// stores answers as a factory does, with the user as the owner if there is one.
func stores(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body)
	if r.Method != http.MethodPost || r.URL.Path != "/schematics" {
		http.NotFound(w, r)
		return
	}
	if user, _, ok := r.BasicAuth(); ok && !strings.HasPrefix(string(text), "owner:") {
		text = append([]byte("owner: "+user+"\n"), text...)
	}
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintf(w, `{"id": "%x", "schematic": %q}`, sha256.Sum256(text), text)
}

func TestRegister(t *testing.T) {
	const custom, password = "kernelArgs: [noapic, nolapic]", "correct horse"
	answers := func(status int, text string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			_, given, _ := r.BasicAuth()
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, text+r.Header.Get("Authorization")+given, status)
		}
	}
	for _, c := range []struct {
		name, image string
		env         map[string]string
		// failures is how many requests fail before the handler answers.
		failures, requests int32
		handler            http.HandlerFunc
		code               finding.Code
		says               string
	}{
		{name: "the empty schematic", image: "secureBoot: true"},
		{name: "a given id", image: "factoryOwner: ann, schematic: '" + strings.Repeat("a", 64) + "'"},
		{name: "a custom installer", image: "factoryOwner: ann, installer: example.com/i"},
		{name: "a schematic", image: custom, handler: stores, requests: 1},
		{name: "a factory that recovers", image: custom, handler: stores, failures: 1, requests: 2},
		{name: "one that does not", image: custom, failures: 99, requests: attempts, code: finding.FactoryUnreachable, says: "503"},
		{
			name: "a refusal", image: custom, handler: answers(400, "no such\nfield"),
			requests: 1, code: finding.FactoryRefused, says: "no such field",
		},
		{name: "a registry", image: custom, handler: answers(404, ""), requests: 1, code: finding.FactoryRefused, says: "image.factoryURL"},
		{name: "a web page", image: custom, handler: answers(200, "<html>"), requests: 1, code: finding.FactoryRefused, says: "image.factoryURL"},
		{name: "a redirect", image: custom, handler: answers(307, ""), requests: 1, code: finding.FactoryRefused, says: "307"},
		{
			name: "another id", image: custom, handler: answers(201, `{"id": "abc"}`),
			requests: 1, code: finding.SchematicMismatch, says: `{schematic: "abc"}`,
		},
		{
			name: "no credentials", image: custom, handler: answers(401, ""), requests: 1,
			code: finding.FactoryRefused, says: "set " + UsernameVariable,
		},
		{name: "a wrong password", image: custom, env: map[string]string{UsernameVariable: "ann", PasswordVariable: password},
			handler: answers(401, ""), requests: 1, code: finding.FactoryRefused, says: "Basic ******"},
		{name: "a wrong token", image: custom, env: map[string]string{TokenVariable: password},
			handler: answers(403, ""), requests: 1, code: finding.FactoryRefused, says: "Bearer ***"},
		{name: "an owner that the file lacks", image: custom, env: map[string]string{UsernameVariable: "ann", PasswordVariable: password},
			handler: stores, requests: 1, code: finding.SchematicMismatch, says: `factoryOwner: "ann"`},
		{name: "an owner's plain image", image: "factoryOwner: ann", env: map[string]string{UsernameVariable: "ann", PasswordVariable: password},
			handler: stores, requests: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, name := range []string{UsernameVariable, PasswordVariable, TokenVariable} {
				t.Setenv(name, c.env[name])
			}
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) <= c.failures || c.handler == nil {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				c.handler(w, r)
			}))
			defer server.Close()
			image := node(t, c.image+", factory: '"+server.Listener.Addr().String()+"'").Image
			err := Register(t.Context(), image)
			f, _ := errors.AsType[finding.Finding](err)
			if f.Code != c.code || (err == nil) != (c.code == "") || requests.Load() != c.requests || Needed(image) != (c.requests > 0) {
				t.Fatalf("got %v after %d requests", err, requests.Load())
			}
			text := f.Message + f.Fix
			if err != nil && (f.Source.Line != 3 || !strings.Contains(text, c.says)) ||
				strings.Contains(text, password) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte("ann:"+password))) {
				t.Errorf("got %#v", f)
			}
		})
	}
}

func TestRegisterEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { cancel() }))
	defer server.Close()
	if err := Register(ctx, node(t, "kernelArgs: [a], factoryURL: '"+server.URL+"'").Image); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCredentialsNeedTLSExceptOnLoopback(t *testing.T) {
	for address, want := range map[string]bool{
		"http://factory.example.com": true, "HTTP://192.0.2.1:8080": true, "http://localhost.example.com": true,
		"https://factory.example.com": false, "http://localhost:8080": false, "http://127.0.0.1:8080": false, "http://[::1]": false,
	} {
		if got := isExposed(address); got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}
